"""The `label` scorer: the answer chooses the expected label, and begins with it."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

from callsite.core.case import Case
from callsite.core.score import EXTRA_TEXT, Answer, Score, Scorer
from callsite.core.text import as_text, normal
from callsite.scoring.extract import extract_json
from callsite.scoring.keys import as_word, check_no_assertion, from_cell, show

# Keep the symbols that distinguish labels: -1, C++, C#, <5.
_PUNCTUATION = ".,:;!?\"'`*_()[]{}\u2018\u2019\u201c\u201d\u201e«»。、「」¿¡\ufeff"
_NUMBER = re.compile(r"(-?)[$€£]?(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d*[1-9])?0*)?")
_MARKDOWN = re.compile(r"\s*(?:```\w*\r?\n(?=[^`\s])|[-*•] +(?=[^\W\d]))")
_BARE_FRACTION = re.compile(r"\.\d")
_SET_OFF = re.compile(
    r"""[.,:;!)\]*`"'\u201d…]\s|[\n\u2014。、\uff0c]|\s(?:[-\u2013(]|because\b|since\b)|</"""
    r"|(?<=\d)\s(?=[^\W\d])(?!(?:or|to|and|is|was|plus|minus|times|x|hundred|thousand|[mb]illion)\b)"
)
_OR = re.compile(
    r"(?: \([\d.]+%?\))?[\s,;/|&*`\"'()-]*"
    r"(?P<or>(?:(?:or|and|also|maybe|perhaps|possibly|actually|rather)\b[\s,]*)*)"
)
_CORRECTION = re.compile(
    r"(?:[.,!?\n\u2014]|\s-)[\s*]{0,9}(?:no,? )?(?:wait|actually|i mean|sorry|correction|final answer)\b"
    r"[\s,:.*]*(?:(?:it|this|that|the \w+) ?)?(?:(?:is|should be|['\u2019]s) )?",
    re.IGNORECASE,
)
_RATING = r"\**(?::| -)\** (?:yes|no|true|false|\d[\d./]*%?)"
_NEXT_RATED = re.compile(rf"{_RATING}[.,;]?\s+(?=[^\n]{{1,80}}?{_RATING})", re.IGNORECASE)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)")
_SUM = re.compile(r"\s*[-+*/=]\s*\d")
_LEAD_IN = re.compile(r"^\s*#+ |<\w+>|:\**\s|\b(?:is|be|as)\s|\n|(?:^> |[:=\uff1a] ?| - )(?=[^\W\d])")
_HEDGE = re.compile(r"\b(?:not|never|neither|nor|cannot|if|unless|whether|either)\b|n['\u2019]t\b", re.I)
_MOST_READ = 2000


class Choice(NamedTuple):
    label: str
    """As `plain_label` gives it."""
    leads: bool
    """The answer's first words are the label, so an application that reads those gets it."""
    ends: bool
    """Nothing follows the label."""


def read_label(text: str) -> str:
    """The first word, in lower case and without the punctuation around it."""
    return " ".join(_words(text, 1))


@lru_cache(maxsize=1024)
def plain_label(text: str) -> str:
    """In lower case, without the punctuation around its words, and with one form of each number."""
    return " ".join(_words(_THOUSANDS_SPACE.sub(",", text)))


def _words(text: str, most: int = -1) -> list[str]:
    opening = _MARKDOWN.match(text)
    words = text[opening.end() if opening else 0 :].split(maxsplit=most)
    return [_bare(word) for word in (words if most < 0 else words[:most])]


def _bare(word: str) -> str:
    word = normal("NFKC", word).replace("\u2212", "-")
    bare = ("0" + word if _BARE_FRACTION.match(word) else word).strip(_PUNCTUATION) or word
    if number := _NUMBER.fullmatch(bare):
        return number[1] + number[2].replace(",", "") + (f".{number[3]}" if number[3] else "")
    return bare.casefold()


class Labels:
    """A site's labels, among which an answer chooses."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.plain = frozenset(map(plain_label, labels))
        self._most_words = max((label.count(" ") + 1 for label in self.plain), default=0)
        self._remembered = lru_cache(maxsize=256)(self._read)  # Most answers are one of a few texts.

    def choice(self, text: str) -> Choice | None:
        """The one label that the answer gives. None if it gives none, or several, or only uses the word."""
        return self._remembered(text.strip()[:_MOST_READ])

    def _read(self, text: str) -> Choice | None:
        text = _THOUSANDS_SPACE.sub(",", text)
        opening = _MARKDOWN.match(text)
        body = text[opening.end() if opening else 0 :]
        if found := self._opening(body):
            label, rest = found
            if self._offers_another(label, rest, capitals=body[: len(label)].isupper()):
                return None
            return Choice(label, " ".join(_words(text, label.count(" ") + 1)) == label, _is_blank(rest))
        later = dict(self._later(text))
        return Choice(next(iter(later)), False, all(later.values())) if len(later) == 1 else None

    def _opening(self, text: str) -> tuple[str, str] | None:
        """The longest label that opens the text and is set off from the rest, and that rest."""
        found = None
        for end in [*(mark.start() for mark in _SET_OFF.finditer(text, 0, 400)), len(text)]:
            if len(text[:end].split(maxsplit=self._most_words)) > self._most_words:
                break
            if (label := plain_label(text[:end])) in self.plain and (not found or label != found[0]):
                found = label, text[end:]
        return found

    def _offers_another(self, label: str, rest: str, *, capitals: bool) -> bool:
        joint = _OR.match(rest.lstrip(".!"))
        after = rest.lstrip(".!")[joint.end() if joint else 0 :]
        if other := self._opening(after):
            return other[0] != label
        # "BILLING. Wait, it is DELIVERY", and "BILLING: no. DELIVERY: yes".
        turns = [*_CORRECTION.finditer(rest), *filter(None, [_NEXT_RATED.match(rest)])]
        if any((other := self._opening(rest[turn.end() :])) and other[0] != label for turn in turns):
            return True
        # The cases need not hold every label: "BILLING, DELIVERY".
        unknown = capitals and re.fullmatch(r"[A-Z_]{2,}\W*", after) and plain_label(after) != label
        return bool(
            unknown
            or (joint and re.match(r"or\b", joint["or"]))
            or (label[-1:].isdigit() and _SUM.match(rest))
        )

    def _later(self, text: str) -> Iterator[tuple[str, bool]]:
        """Each label that stands in JSON or after a lead-in, and whether the answer ends with it."""
        with contextlib.suppress(ValueError):
            if isinstance(value := extract_json(text), dict):
                given = (plain_label(as_text(each)) for each in value.values())
                yield from ((label, len(value) == 1) for label in given if label in self.plain)
                return
        for lead_in in list(_LEAD_IN.finditer(text))[:50]:
            sentence = re.split(r"[.!?]\s|\n", text[: lead_in.start()].rstrip())[-1]
            after = text[lead_in.end() :].lstrip()
            if (found := self._opening(after)) and not _HEDGE.search(sentence):
                if self._offers_another(*found, capitals=after[: len(found[0])].isupper()):
                    yield "", False
                yield found[0], _is_blank(found[1])


def _is_blank(rest: str) -> bool:
    return not re.search(r"\w", re.sub(r"</\w+>", "", rest))


def read_key(key: Any) -> str | list[str]:
    """A label, or a list of labels that are all right."""
    if isinstance(key, str) and key.lstrip().startswith(('["', "[]", "{")):
        key = from_cell(key)
    if not isinstance(key, list | tuple):
        return check_no_assertion(as_word(key, "a label"))
    if not key:
        raise ValueError("[] names no label. Give the label that a refusal should have.")
    return [as_word(label, "a label") for label in key]


def _labels(case: Case) -> Sequence[str]:
    key = read_key(case.expected)
    return [key] if isinstance(key, str) else key


def _grade(answer: Answer, case: Case, known: Labels | None = None) -> Score:
    labels = _labels(case)
    wanted = {plain_label(label) for label in labels}
    if known is None or not wanted <= known.plain:  # A former key may no longer be among the site's.
        known = Labels([*labels, *(known.plain if known else ())])
    choice = known.choice(answer)
    if choice and choice.label in wanted:
        return Score(passed=True) if choice.leads else with_extra_text(answer)
    return Score(
        passed=False, reason=f"answered {show(answer.strip(), 60)}, not {' or '.join(map(show, labels))}"
    )


def with_extra_text(answer: str) -> Score:
    reason = f"the right label, with extra text: {show(answer.strip(), 60)}"
    return Score(passed=False, reason=reason, parts={EXTRA_TEXT: 1.0})


SCORER = Scorer(name="label", grade=_grade, version="1", read_key=read_key)


def among(cases: Sequence[Case]) -> Scorer:
    """The scorer for one site's labels. Where both are labels, "billing dispute" is not "billing"."""
    texts: set[str] = set()
    # Parse each distinct key once.
    for case in {
        case.expected if isinstance(case.expected, str) else id(case): case for case in cases
    }.values():
        with contextlib.suppress(ValueError):  # Grading reports a bad key, with its case.
            texts.update(_labels(case))
    known = Labels(texts)
    split = {tuple(label.split(" ")) for label in known.plain}
    longer = sorted(list(words) for words in split if any(words[:n] in split for n in range(1, len(words))))
    return replace(
        SCORER,
        grade=partial(_grade, known=known),
        version=f"{SCORER.version} {sorted(known.plain)}",
        # Routes store this. The labels are the cases' keys, which a site's fingerprint covers anyway.
        fingerprint=f"{SCORER.version} {longer}" if longer else SCORER.version,
    )
