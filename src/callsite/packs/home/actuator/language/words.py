"""Turning text into words with senses: phrases joined, run-ons split and typos mended."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callsite.packs.home.actuator.language.vocabulary import Sense, singular, vocabulary

_TOKEN = re.compile(r"\d+:\d\d|(?<![\w.])\d*\.\d+(?![^\W\d_]{3})|[^\W_]+|[.,;:!?\n]")
_NUMBER = re.compile(r"\d{1,5}(\.\d+)?|\.\d+")
_WITH_UNIT = re.compile(r"\b(\d{1,4})(am|pm|k|c|f|pct|percent|deg|degrees?|mins?)\b")
_NOT_A_NOUN = r"(?<!\bit)(?<!\blet)(?<!\bhe)(?<!\bshe)(?<!\b[tw]hat)(?<!\bthere)(?<!\bwho)(?<!\bhow)"
_IS = re.compile(
    _NOT_A_NOUN + r"'s(?= (on|off|open|shut|closed|closing|(un)?locked|still|too|not|been|\w+ning"
    r"|over|done|ready|asleep|awake|here|gone|full|finished)\b)"
)
_POSSESSIVE = re.compile(_NOT_A_NOUN + r"'s\b")
_OWNER = re.compile(r"(\w+)['\u2019]s\b")
_ENDING = re.compile(r"(?<=\w{4})(ation|ion|ing|ed|er|or|e)$")
_UNITS = {"k": "kelvin", "c": "degrees", "f": "fahrenheit"}
_SYMBOLS = {"%": " percent ", "°": " degrees ", "&": " and ", "+": " and ", " - ": ",", "\u2014": ","}
_MARKS = {",": "comma", ":": "comma", "?": "query", ".": "stop", ";": "stop", "!": "stop", "\n": "stop"}
_LONGEST_PHRASE = 7
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NO_SENSE = Sense()


@dataclass(frozen=True, slots=True)
class Word:
    """A word, or a phrase that means one thing."""

    text: str
    key: str
    sense: Sense
    plural: bool = False
    at_home: bool = False
    """In a request: whether it is said of anything in the home."""

    @property
    def term(self) -> str:
        """What it is matched by: the same for all its synonyms."""
        if self.sense.room:
            return room_term(self.sense.room)
        if self.sense.kind:
            return kind_term(self.sense.kind)
        if self.sense.name is None and self.sense.number is not None:
            return f"{self.sense.number:g}"
        return self.sense.name or self.key

    @property
    def unknown(self) -> bool:
        return self.sense is _NO_SENSE

    @property
    def is_thing(self) -> bool:
        """Whether it names something, in any home or in this one."""
        sense = self.sense
        return bool(
            sense.kind or sense.room or sense.product or sense.name or (self.at_home and self.unknown)
        )

    @property
    def is_verb(self) -> bool:
        """Whether it can be a verb. "Locks" is a noun, or else says what happens and asks for nothing."""
        return bool(self.sense.aims) and not (self.plural and " " not in self.text)

    def in_role(self, role: str) -> "Word":
        return Word(self.text, self.key, Sense(role=role))

    def parts(self) -> list["Word"]:
        """The single words of a phrase."""
        return [_word([token]) for token in self.text.split()] if " " in self.text else []


def significant(words: Iterable[Word]) -> list[Word]:
    return [word for word in words if word.sense.role != "filler"]


def keys_of(words: Iterable[Word]) -> tuple[str, ...]:
    return tuple(word.key for word in words)


def word_for(text: str) -> Word:
    return _word([text])


def literal(text: str) -> Word:
    """A name that means nothing but itself."""
    return Word(text, text, Sense(name=text, name_class="literal"))


def kind_term(kind: str) -> str:
    return f"kind:{kind}"


def room_term(room: str) -> str:
    return f"room:{room}"


@lru_cache(maxsize=16384)
def name_words(name: str) -> tuple[Word, ...]:
    """The words of something's name, in which nothing is taken for a typo."""
    tokens = [
        token for token in _tokens(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", name)) if token not in _MARKS
    ]
    return tuple(
        _join([part for token in tokens for part in _split(token, frozenset()) or [token]], frozenset())
    )


class Speller:
    """Reads requests, knowing the words of one home's names."""

    def __init__(self, names: Iterable[Word], terms: frozenset[str]) -> None:
        tokens = [singular(token) for word in names for token in word.text.split()]
        self._home = frozenset(tokens)
        self._run_together = {
            a + b: [a, b] for a, b in pairwise(tokens) if (a + b).isalpha() and len(a + b) > 4
        }
        plain = (word for word in sorted(self._home) if not _word([word]).sense.role and word.isalpha())
        self._stems = {_stem(word): word for word in plain if not _word([word]).sense.kind and len(word) > 3}
        # Mending a word into the name of something that the home lacks could only do harm.
        useful = (_word([word]) for word in vocabulary().spellings)
        words = {w.text for w in useful if w.term in terms or w.sense.room or w.is_verb or not w.is_thing}
        words -= {
            word for word in words if len(word) < 5 and "manage" in _sense(word).aims
        }  # Nor "dad" to "add".
        words |= {word for word in self._home if word.isalpha()}
        self._choices = sorted(words | {word + "s" for word in words if _sense(word).kind})

    def read(self, request: str) -> list[Word]:
        tokens = list(self._units(_tokens(request)))
        owners = set(_OWNER.findall(request.casefold())) - self._home - vocabulary().kin
        mended: list[str] = []
        for index, token in enumerate(tokens):
            parts = self._mend(tokens, index)
            mended += [token] if token in owners and singular(parts[0]) not in self._home else parts
        words = list(_join(mended, self._home))
        # What is Sam's is nobody else's.
        return [
            literal(word.key)
            if word.unknown and word.text in owners and (following.is_thing or following.key in self._home)
            else word
            for word, following in pairwise([*words, word_for(".")])
        ]

    def _units(self, tokens: Iterable[str]) -> Iterator[str]:
        for token in tokens:
            if token not in self._home and (match := _WITH_UNIT.fullmatch(token)):
                yield from (match[1], _UNITS.get(match[2], match[2]))
            else:
                yield token

    def _mend(self, tokens: Sequence[str], index: int) -> list[str]:
        token = tokens[index]
        pairs = ("".join(tokens[start : start + 2]) for start in (index - 1, index) if start >= 0)
        in_phrase = any(pair.isalnum() and _known(pair, self._home) for pair in pairs)
        if len(token) > 30 or _known(token, self._home) or in_phrase:
            return [token]
        if token in vocabulary().real or singular(token) in vocabulary().real:
            return [token]
        heard = token.replace("lite", "light").replace("nite", "night").replace("shun", "tion")
        if heard != token and _known(heard, self._home):
            return [heard]
        if parts := self._run_together.get(singular(token)):
            return parts
        if related := self._related(token):
            return [related]
        return self._nearest(token, 1) or _split(token, self._home) or self._nearest(token, 2) or [token]

    def _related(self, token: str) -> str | None:
        """The home's form of a word: "landscape" for "landscaping", "recirc" for "recirculation"."""
        stem = _stem(singular(token))
        clipped = (self._stems.get(token[:length]) for length in range(len(stem) - 1, 4, -1))
        whole = self._stems.get(stem) or self._stems.get(stem[:-1] if stem[-1:] * 2 == stem[-2:] else stem)
        if whole:
            return None if _sense(whole).room or (_sense(whole).aims and not _sense(whole).name) else whole
        return (
            None
            if _split(token, self._home)
            else next((w for w in clipped if w and _word([w]).unknown), None)
        )

    def _nearest(self, token: str, slips: int) -> list[str]:
        if not token.isalpha() or len(token) < (3, 8)[slips - 1]:
            return []
        close = process.extract(token, self._choices, scorer=OSA.distance, score_cutoff=slips, limit=12)
        likely = [word for word, _, _ in close if _could_slip(word, token)]
        if not likely:
            return []

        def likelihood(word: str) -> tuple[bool, ...]:
            sense = _sense(word)
            matters = bool(sense.kind or sense.room or sense.aims or sense.particle)
            return (
                sorted(word) == sorted(token),
                singular(word) in self._home,
                matters,
                len(word) > len(token),
            )

        return [max(likely, key=likelihood)]


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _could_slip(word: str, typed: str) -> bool:
    """Short words are a letter away from many others, so only the commonest slips count for them."""
    if sorted(word) == sorted(typed):
        return True
    if _sense(word).ending:
        return False  # "Looked" and "looking" are far commoner than a slip in "locked" or "locking".
    if typed[:-1] == word and typed[-1] in "rdyn" and typed[-1] != word[-1]:
        return False  # "Driver" is a word of its own.
    if len(word) > 5 and len(word) != len(typed):
        return True
    if len(word) != len(typed):
        return (
            word[0] == typed[0]
            and (len(word) > 3 or set(word) == set(typed))
            and (len(typed) > 3 or not _sense(word).role)
        )
    meant, hit = next((a, b) for a, b in zip(word, typed, strict=True) if a != b)
    neighbours = any(meant + hit in row or hit + meant in row for row in _KEY_ROWS)
    by_ear = {meant, hit} <= set("aeiouy") or hit * 2 in typed
    return (len(word) > 5 and word[0] == typed[0]) or (
        len(word) > (3 if word[0] == typed[0] else 4) and (neighbours or by_ear)
    )


def _tokens(text: str) -> list[str]:
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).casefold()
    text = re.sub(r"[\u2019`]", "'", text).replace("we're", "we are").replace("we'll", "we will")
    text = re.sub(r"(?<=\b\d\d),(?=\d\b)", ".", text)  # A decimal comma.
    text = re.sub(r"(?<=\b\d{4}) k\b", "k", text)
    text = re.sub(r"(?<!\S)\d\)(?= )", ",", text) if "(" not in text else text  # A numbered list.
    text = _POSSESSIVE.sub("", _IS.sub(" is", text))
    text = re.sub(r"(?<=\w)'(?=\w)|(?<=\ba)/(?=c\b)", "", text)
    text = re.sub(r"°\s?f\b", " fahrenheit", re.sub(r"°\s?c\b", "°", text))
    for symbol, words in _SYMBOLS.items():
        text = text.replace(symbol, words)
    return _TOKEN.findall(text)


def _known(token: str, home: frozenset[str]) -> bool:
    stem = singular(token)
    return (
        stem in home or stem in vocabulary().senses or token in vocabulary().spellings or not token.isalnum()
    )


def _split(token: str, home: frozenset[str]) -> list[str]:
    """The two words of a run-on, such as "backdoor" or "lamp2"."""
    if _known(token, home):
        return []
    for cut in range(2, min(len(token), 20)):
        first, second = token[:cut], token[cut:]
        if _is_part(first, home) and (_is_part(second, home) or (second.isdigit() and len(second) < 3)):
            return [first, second]
    return []


def _is_part(token: str, home: frozenset[str]) -> bool:
    sense = _sense(token)
    # Speech runs "lamp on" together, where a name such as "Radon" is one word.
    if sense.kind or sense.room or (sense.particle and home):
        return True
    return len(token) > 2 and token.isalpha() and bool(sense.name or sense.aims or singular(token) in home)


def _join(tokens: Sequence[str], home: frozenset[str]) -> Iterator[Word]:
    start = 0
    while start < len(tokens):
        lengths = range(min(_LONGEST_PHRASE, len(tokens) - start), 1, -1)
        length = next((n for n in lengths if _is_phrase(tokens[start : start + n], home)), 1)
        yield _word(tokens[start : start + length])
        start += length


def _is_phrase(tokens: Sequence[str], home: frozenset[str]) -> bool:
    joined = "".join(map(singular, tokens))
    if joined in vocabulary().spellings or joined in home:
        # Short words run together by accident: "to night", "a way", "in to".
        if _sense(tokens[-1]).particle and not _sense(joined).aims:
            return False
        return len(tokens) == 2 and not any(_sense(token).role and len(token) < 4 for token in tokens)
    return joined in vocabulary().senses


def _word(tokens: Sequence[str]) -> Word:
    text, joined = " ".join(tokens), "".join(map(singular, tokens))
    if text in _MARKS:
        return Word(text, text, Sense(role=_MARKS[text]))
    if _NUMBER.fullmatch(text):
        return Word(text, text, Sense(number=float(text)))
    if re.fullmatch(r"\d+:\d\d", text):
        return Word(text, text, Sense(role="clock"))
    sense = _sense(joined)
    plural = singular(tokens[-1]) != tokens[-1] and sense.name_class != "brands"
    return Word(text, joined, sense, plural)


def _sense(token: str) -> Sense:
    senses = vocabulary().senses
    return senses.get(token) or senses.get(singular(token), _NO_SENSE)
