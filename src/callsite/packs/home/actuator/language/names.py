"""Keeping a home's own names from being read as grammar: the "stop" of "Stop Sign", the "12" of "Bulb 12"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from callsite.packs.home.actuator.language.aims import VAGUE
from callsite.packs.home.actuator.language.clauses import LINKS
from callsite.packs.home.actuator.language.words import Word, keys_of, literal

_JOINING = ("and", "to", "when", "if", "because")
_TITLED = ("scene", "script", "routine", "automation")
_ARTICLES = ("the", "my", "our")

Name = Sequence[Word]


class Names:
    def __init__(
        self, *, devices: Sequence[Name], titles: Sequence[Name], automations: Sequence[Name]
    ) -> None:
        """`titles` are those of scenes and scripts. These too are often named after a command."""
        self._runs = {keys_of(run) for run in _runs_in(devices) if "any" not in run[0].sense.aims}
        self._runs |= {keys_of(run) for run in _runs_in(titles) if not any(map(_is_in_commands, run))}
        self._titles = {keys_of(name) for name in titles if _reads_as_grammar(name)}
        self._labelled = {noun.key for name in devices for noun, label in pairwise(name) if _is_label(label)}
        whole = {keys_of(name) for name in devices if len(name) > 1 and any(map(_is_grammar, name))}
        whole |= {(*keys_of(name), noun) for name in (*titles, *automations) if name for noun in _TITLED}
        self._whole: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for keys in whole:
            self._whole[keys[0]].append(keys)

    def protect(self, words: Sequence[Word]) -> list[Word]:
        whole = set(self._whole_names(words))
        named = {*whole, *self._labels(words), *self._inner_words(words), *self._in_titles(words)}
        named |= set(_other_places(words))
        return [
            _as_name(word) if index in named else word
            for index, word in enumerate(words)
            if not (index in whole and _is_mark(word))
        ]

    def _whole_names(self, words: Sequence[Word]) -> Iterator[int]:
        """A name that is said in full, where the words around it say what to do. It may hold a full stop."""
        spoken = [index for index, word in enumerate(words) if not _is_mark(word)]
        keys = keys_of(words[index] for index in spoken)
        for start, first in enumerate(keys):
            for name in self._whole.get(first, ()):
                if keys[start : start + len(name)] == name:
                    span = range(spoken[start], spoken[start + len(name) - 1] + 1)
                    if name[-1] == "scene" or _is_directed_without(words, span):
                        yield from (i for i in span if _is_grammar(words[i]) or _is_mark(words[i]))

    def _labels(self, words: Sequence[Word]) -> Iterator[int]:
        """In a home that has a "Bulb 12", "turn on bulb 14" gives no brightness."""
        for index, (noun, label) in enumerate(pairwise(words), 1):
            following = words[index + 1 : index + 2]
            ends = all(w.sense.particle or w.sense.role in (*LINKS, "to", "within") for w in following)
            labels = noun.key in self._labelled and _is_label(label) and ends
            amount = label.key == "2" or any(w.sense.aims & {"up", "down"} for w in words[:index])
            if labels and not amount and _is_directed_without(words, range(index - 1, index + 1)):
                yield index

    def _inner_words(self, words: Sequence[Word]) -> Iterator[int]:
        """The "on" of "Siren on event", even where only a part of the name is said."""
        keys = keys_of(words)
        for index, word in enumerate(words[1:-1], 1):
            joins = word.sense.particle or word.sense.role in _JOINING
            if joins and keys[index - 1 : index + 2] in self._runs and not words[index + 1].sense.role:
                yield index

    def _in_titles(self, words: Sequence[Word]) -> Iterator[int]:
        """The "after" of "After Hours"."""
        keys = keys_of(words)
        for title in self._titles:
            # At the start of a longer request, "good morning" is a greeting.
            greeting = len(keys) > len(title) + 2 and words[0].sense.role == "filler"
            for start in range(int(greeting), len(keys)):
                if keys[start : start + len(title)] == title:
                    yield from range(start, start + len(title))


def _other_places(words: Sequence[Word]) -> Iterator[int]:
    """The "boat house" is not the whole house, and the "green room" asks for no colour."""
    for index, (before, word) in enumerate(pairwise(words), 1):
        introduced = index > 1 and words[index - 2].sense.role == "determiner" and not before.sense.role
        if word.key == "room" and before.sense.value_of == "colour":
            yield index - 1
        if word.key in ("house", "building") and (introduced or before.unknown or before.sense.room):
            yield index


def _runs_in(names: Sequence[Name]) -> Iterator[Name]:
    return (name[start : start + 3] for name in names for start in range(len(name) - 2))


def _is_in_commands(word: Word) -> bool:
    return bool(word.sense.kind or word.sense.room or "any" in word.sense.aims)


def _as_name(word: Word) -> Word:
    if word.sense.kind or word.sense.room:
        return word
    return replace(word, sense=literal(word.term).sense)


def _is_mark(word: Word) -> bool:
    return word.sense.role in ("stop", "comma", "query")


def _is_label(word: Word) -> bool:
    return word.text.isdecimal() or (len(word.text) == 1 and word.text.isalpha())


def _is_grammar(word: Word) -> bool:
    sense = word.sense
    if word.is_thing or sense.role == "filler" or word.key in _ARTICLES:
        return False
    return bool(sense.role or sense.particle or sense.aims or sense.value_of) or sense.number is not None


def _is_directed_without(words: Sequence[Word], span: range) -> bool:
    """Whether the rest of the clause says what to do. If not, the span's own words must."""
    before = takewhile(lambda word: word.sense.role not in LINKS, reversed(words[: span.start]))
    after = takewhile(lambda word: word.sense.role not in LINKS, words[span.stop :])
    return any(
        word.sense.particle or word.sense.role == "to" or (word.sense.aims - VAGUE and not word.is_thing)
        for word in (*before, *after)
    )


def _reads_as_grammar(name: Name) -> bool:
    if not name or any(word.sense.particle for word in name) or (len(name) == 1 and " " not in name[0].text):
        return False
    return bool(name[0].sense.role or name[0].sense.aims) and not any(map(_is_in_commands, name[1:]))
