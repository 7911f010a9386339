"""Reading a request that matches no template, by the names in it and by the words that give a direction."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import regex
from rapidfuzz.distance import Prefix

from callsite.packs.home.actuator.effects import services
from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.lexicon import intent_table, lexicon
from callsite.packs.home.actuator.language.orders import Order, Target
from callsite.packs.home.actuator.language.vocabulary import Aims
from callsite.packs.home.actuator.language.words import word_for
from callsite.packs.home.actuator.profiles import Finding, Profile
from callsite.packs.home.languages import (
    QUESTION_MARK,
    UNSPACED,
    clauses_of,
    cover_words,
    fold,
    is_negated,
    words_of,
)

_SHORTEST_PART = 4
_NUMBER = re.compile(r"\d{1,5}(?:[.,]\d+)?")
_SENTENCE = re.compile(r"[.!\u3002\uff01](?!\d)")
_VOWEL = re.compile("[aeiouyаеиоуыьэюя]$")  # noqa: RUF001 - Cyrillic
_SPACED = r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
# Arabic and Hebrew join articles and prepositions to the front of a word.
_START = rf"(?<!{_SPACED})[\p{{Arabic}}\p{{Hebrew}}]{{0,3}}?"


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    profiles: Sequence[Profile]
    named: bool = True
    """Whether it is a name, and not a word for a kind of device."""
    whole: bool = True


@dataclass(frozen=True)
class _Clause:
    text: str
    rest: str
    """Its words, with the names blanked out."""
    end: int
    asked: bool
    """Whether its sentence ends in a question mark."""


class Mentions:
    def __init__(self, profiles: Sequence[Profile], language: str) -> None:
        self._language, self._known = language, lexicon(language)
        self._names: dict[str, list[Profile]] = {}
        self._places: dict[str, list[Profile]] = {}
        self._kinds: dict[str, list[Profile]] = {}
        for profile in profiles:
            entity = profile.entity
            kinds = [*self._known.nouns.get(entity.domain, ())] if entity.domain != "cover" else []
            stated = entity.attributes.get("device_class") if entity.domain == "cover" else None
            kinds += [word for word, classes in cover_words(language).items() if str(stated) in classes]
            for table, texts in (
                (self._names, entity.names),
                (self._places, (*entity.area_names, *entity.floor_names)),
                (self._kinds, () if entity.attributes.get("entity_category") else kinds),
            ):
                for text in {" ".join(words_of(text)) for text in texts} - {""}:
                    table.setdefault(text, []).append(profile)
        self._parts: dict[str, list[Profile]] = {}
        common = self._known.neutral.union(self._kinds, *self._known.cues.values())
        for profile in profiles:
            # What runs a routine, or is a setting of some device, must be named in full.
            if not (profile.setting or profile.entity.domain in services().named):
                for word in {word for name in profile.entity.names for word in words_of(name)} - common:
                    if len(word) >= _SHORTEST_PART and word.isalpha():
                        self._parts.setdefault(word, []).append(profile)

    def find(self, request: str, area: str | None) -> list[Finding]:
        said = " ".join(words_of(request))
        names = _longest(_spot(said, self._names))
        places = _longest(_spot(said, self._places))
        # A device that is named after its room is not meant by "the light in" that room.
        kinds = self._kinds_in(_blanked(said, [*names, *places]))
        names = [
            n for n in names if not (kinds and any((p.start, p.end) == (n.start, n.end) for p in places))
        ]
        places = [place for place in places if not any(_overlap(place, name) for name in names)]
        for place, kind in () if names else self._compounds(said):
            places, kinds = [*(p for p in places if not _overlap(p, place)), place], [*kinds, kind]
        names = names or self._in_part(request, _blanked(said, places), places, kinds)
        rest = _blanked(said, [*names, *places])
        words = self._known.split(rest)
        clauses = _clauses(request, rest)
        ended = [word for clause in clauses for word in (*self._known.split(clause.rest), "")][:-1]
        domains = {profile.entity.domain for name in names for profile in name.profiles}
        kinds = [kind for kind in kinds if kind.profiles[0].entity.domain not in domains]
        kinds = list({kind.profiles[0].entity.domain: kind for kind in kinds}.values())
        things = sorted([*names, *(kinds if places or not names else ())], key=lambda thing: thing.start)
        numbers = [float(n.replace(",", ".")) for n in _NUMBER.findall(fold(request)) if n[0] in rest]
        findings = []
        for index, thing in enumerate(things):
            profiles, many = _narrowed(thing, places, area, alone=len(things) == 1)
            if profiles:
                clause = _clause_of(thing, clauses)
                mood = Mood.LATER if self._is_put_off(words) else self._mood(clause)
                order = Order(mood=mood, link="stop", target=Target(many=many), has_verb=True)
                order.by_name = thing.named and thing.whole
                order.leaning = self.leaning(ended, profiles[0].entity.domain, index, len(things))
                order.numbers = numbers if len(things) == 1 else []
                findings.append(Finding(order, profiles))
        return findings

    def leaves_alone(self, text: str) -> bool:
        """Whether a clause names no device, place or delay, and so does not narrow an order beside it."""
        said = " ".join(words_of(text))
        named = any(_spot(said, table) for table in (self._names, self._places, self._parts))
        return not (named or self._kinds_in(said) or self._is_put_off(self._known.split(said)))

    def _kinds_in(self, said: str) -> list[_Mention]:
        """A word such as "switch", which any order may have, is no form of one that only a kind has."""
        found = ((each, said[each.start : each.end]) for each in _spot(said, self._kinds, named=False))
        return _longest(
            each for each, word in found if word in self._kinds or word not in self._known.neutral
        )

    def _compounds(self, said: str) -> Iterator[tuple[_Mention, _Mention]]:
        """A place and a kind of device in one word, as in "Küchenlicht"."""
        for word in re.finditer(r"\S+", said):
            for kind, profiles in self._kinds.items():
                if len(kind) >= _SHORTEST_PART and word[0].endswith(kind):
                    cut = word.end() - len(kind)
                    for place in _spot(said[word.start() : cut], self._places)[:1]:
                        yield (
                            replace(place, start=word.start(), end=cut),
                            _Mention(cut, word.end(), profiles, named=False),
                        )

    def _in_part(
        self, request: str, said: str, places: Sequence[_Mention], kinds: Sequence[_Mention]
    ) -> list[_Mention]:
        """The devices with the most words of their names said, of any kind and place that are given."""
        found = _spot(said, self._parts)
        # The end of a compound says what a thing is: "Radio", for "Küchenradio".
        found += [
            _Mention(*word.span(), profiles)
            for word in re.finditer(rf"\S{{{_SHORTEST_PART + 1},}}", said)
            for part, profiles in self._parts.items()
            if part.endswith(word[0]) and word[0] not in self._kinds and word[0] not in self._known.neutral
        ]
        clauses, domains = _clauses(request, said), {kind.profiles[0].entity.domain for kind in kinds}
        # In another clause it may be an exception: "all the lights off, bar the pendant".
        beside = {_clause_of(kind, clauses) for kind in kinds}
        found = [mention for mention in found if not kinds or _clause_of(mention, clauses) in beside]
        spans: dict[Profile, set[tuple[int, int]]] = {}
        for mention in found:
            for profile in mention.profiles:
                there = not places or any(profile in place.profiles for place in places)
                if there and (not domains or profile.entity.domain in domains):
                    spans.setdefault(profile, set()).add((mention.start, mention.end))
        best = [profile for profile in spans if len(spans[profile]) == max(map(len, spans.values()))]
        best = [p for p in best if not self._is_another(p, min(spans[p])[0], max(spans[p])[1], said, clauses)]
        return [_Mention(*min(spans[best[0]]), best, whole=False)] if best else []

    def _is_another(
        self, profile: Profile, start: int, end: int, said: str, clauses: Sequence[_Clause]
    ) -> bool:
        """Whether a strange word stands where the rest of the name would: "machine à laver" is no "Machine à
        café". A clause's first word is more likely its verb."""
        name, known = words_of(profile.entity.names[0]) or [""], self._known
        opens = max((clause.end for clause in clauses if clause.end <= start), default=0)
        closes = next(clause.end for clause in clauses if end <= clause.end)
        usual = known.ordering.union(known.asking, *map(str.split, known.courtesies))
        for edge, beside in (
            (name[0], said[opens:start].split()[:0:-1]),
            (name[-1], said[end:closes].split()),
        ):
            word = next((word for word in beside if word not in name), "")
            if word.isalpha() and word not in usual and not _spot(said[start:end], {edge: []}):
                return True
        return False

    def is_english(self, request: str) -> bool:
        """Whether most words that are no name are English ones, which the home's language lacks."""
        said, known = " ".join(words_of(request)), self._known
        rest = _blanked(said, [*_spot(said, self._names), *_spot(said, self._places)]).split()
        words = [word for word in rest if not word.isdecimal()]
        own = [word for word in words if word in known.ordering or word in known.asking]
        english = [word for word in words if not word_for(word).unknown]
        return len(english) > len(own) and 2 * len(english) > len(words)

    def _mood(self, clause: _Clause) -> Mood:
        """Of the clause that names a device: "I can't see, switch the lamp on" is an order."""
        if is_negated(clause.rest, self._language):
            return Mood.EXCEPTION
        return Mood.QUESTION if self._is_question(clause) else Mood.ORDER

    def _is_question(self, clause: _Clause) -> bool:
        known, said = self._known, " ".join(words_of(clause.text))
        words = known.split(clause.rest)
        orders = any(word in known.ordering and word not in known.asking for word in words)
        polite = any(f" {phrase} " in f" {said} " for phrase in known.courtesies)
        opens = bool(words) and words[0] in known.asking and words[0] not in known.neutral
        opens = opens and not any(words[0] in cues for cues in known.cues.values())
        marked = clause.asked
        return (opens and (marked or not orders)) or (marked and not (polite or orders))

    def _is_put_off(self, words: Sequence[str]) -> bool:
        """A number, its unit of time, and a word such as "in" on either side."""
        known, padded = self._known, ["", *words, "", ""]
        return any(
            number.isdecimal()
            and unit in known.delaying
            and unit not in known.ordering
            and {before, after} & known.delaying
            for before, number, unit, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False)
        )

    def leaning(self, words: Sequence[str], domain: str, index: int = 0, things: int = 1) -> Aims:
        """Empty where the words do not tell, or tell both ways. An empty word ends a clause."""
        known, table = self._known, intent_table()
        spoken_as = domain if domain in known.cues else table.spoken_as.get(domain, "switch")
        cues = known.cues.get(spoken_as, {})
        if table.aims["HassTurnOn"].get(domain) == "on":  # Whatever switches a light off does so for a plug.
            cues = {**known.cues.get("light", {}), **known.cues.get("switch", {}), **cues}
        # A cue that is also a preposition is one only where no noun phrase follows: "an" in "an der Wand".
        found = [
            cues[word]
            for word, following in zip(words, [*words[1:], ""], strict=False)
            if word in cues
            and not (word in known.neutral and (following in known.neutral or following.isdecimal()))
        ]
        unknown = [word for word in words if word and word not in known.ordering and word not in known.asking]
        alike = [
            {aims for cue, aims in cues.items() if _is_form_of(word, cue, word == words[-1])}
            for word in unknown
        ]
        found = found or [aims for each in alike for aims in each]
        runs = [aims for aims, _ in groupby(found)]
        leaning = runs[index] if len(runs) == things > 1 else frozenset().union(*runs)
        # Of several devices, the others may have a verb that is not known.
        shared = things > 1 and len(runs) != things and len(found) != things and len(unknown) > 1
        return frozenset() if shared else leaning - {table.opposites[aim] for aim in leaning}


def _clauses(request: str, rest: str) -> list[_Clause]:
    """`rest` is the request's words, joined by spaces."""
    texts = [text for text in clauses_of(request) if words_of(text)]
    ends = list(accumulate(len(" ".join(words_of(text))) + 1 for text in texts))
    return [
        _Clause(
            text, rest[start:end], end, bool(QUESTION_MARK.search(_SENTENCE.split(" ".join(texts[n:]))[0]))
        )
        for n, (text, start, end) in enumerate(zip(texts, [0, *ends], ends, strict=False))
    ]


def _clause_of(mention: _Mention, clauses: Sequence[_Clause]) -> _Clause:
    return next(clause for clause in clauses if mention.start < clause.end)


def _is_form_of(word: str, cue: str, last: bool) -> bool:
    """Another ending on the same stem, or a closing verb that the cue begins, as "aus" does "ausknipsen"."""
    word, cue = _bare(word), _bare(cue)
    stem = Prefix.similarity(word, cue)
    return stem >= max(5, len(cue) - 3) or (last and stem == len(cue) > 1 and len(word) > stem + 5)


def _bare(word: str) -> str:
    """An ending may move the stress, and its accent with it."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).replace("\u0301", ""))


def _spot(said: str, table: dict[str, list[Profile]], *, named: bool = True) -> list[_Mention]:
    """Where each phrase is said. A word may have another ending, as names do in many languages."""
    found = []
    for phrase, profiles in table.items():
        if phrase[:3] not in said:
            continue
        if UNSPACED.search(phrase):
            pattern = re.escape(phrase)
        else:
            pattern = _START + " ?".join(map(_inflected, phrase.split())) + f"(?!{_SPACED})"
        matches = list(regex.finditer(pattern, said))
        found += [(match[0] != phrase, _Mention(*match.span(), profiles, named)) for match in matches]
    return [mention for _, mention in sorted(found, key=lambda pair: pair[0])]


def _inflected(word: str) -> str:
    """A name that ends in a number, or is very short, is only itself."""
    if len(word) < 4 or any(character.isdigit() for character in word):
        return re.escape(word)
    stem, most = (word[:-1], min(len(word), 9)) if len(word) > 5 else (word, 3)
    stem = stem[:-1] if stem == word and _VOWEL.search(word) else stem
    return rf"{re.escape(stem)}(?:(?!\d){_SPACED}){{0,{most}}}"


def _longest(mentions: Iterable[_Mention]) -> list[_Mention]:
    kept: list[_Mention] = []
    for mention in sorted(mentions, key=lambda each: each.start - each.end):
        kept += [] if any(_overlap(mention, other) for other in kept) else [mention]
    return kept


def _overlap(one: _Mention, other: _Mention) -> bool:
    return one.start < other.end and other.start < one.end


def _blanked(said: str, mentions: Iterable[_Mention]) -> str:
    for each in mentions:
        said = said[: each.start] + " " * (each.end - each.start) + said[each.end :]
    return said


def _narrowed(
    thing: _Mention, places: Sequence[_Mention], area: str | None, *, alone: bool
) -> tuple[Sequence[Profile], bool]:
    """The entities that a mention means in the places that are said, and whether it means them all."""
    if places:
        there = [p for p in thing.profiles if any(p in place.profiles for place in places)]
        elsewhere = [p for p in thing.profiles if thing.named and not (alone and p.entity.area)]
        return there or elsewhere, not thing.named
    near = [p for p in thing.profiles if area and fold(area) in map(fold, p.entity.area_names)]
    return near or thing.profiles, bool(near) and not thing.named
