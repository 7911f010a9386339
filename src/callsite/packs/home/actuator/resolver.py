"""Reads requests against one home. The shortlist and the guard both work from what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from callsite.packs.home.actuator.clauses import Mood
from callsite.packs.home.actuator.matching import Match, Matcher
from callsite.packs.home.actuator.orders import Order
from callsite.packs.home.actuator.places import Places
from callsite.packs.home.actuator.profiles import profile_all
from callsite.packs.home.actuator.reading import read_request
from callsite.packs.home.actuator.vocabulary import Sense
from callsite.packs.home.actuator.words import Speller, Word, name_words
from callsite.packs.home.entity import Entity

# A spoken request is a sentence or two. This bounds the work on anything else.
_MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Finding:
    order: Order
    match: Match


class Resolver:
    def __init__(self, entities: Sequence[Entity]) -> None:
        self._places = Places(entity.area for entity in entities)
        self.profiles = profile_all(entities, self._places)
        self._matcher = Matcher(self.profiles)
        names = {tuple(name) for profile in self.profiles for name in (*profile.names, profile.area)}
        others = {
            text
            for p in self.profiles
            for text in (p.entity.device or "", p.entity.entity_id.partition(".")[2])
        }
        self._speller = Speller(word for name in (*names, *map(name_words, others)) for word in name)
        self._terms = frozenset(term for profile in self.profiles for term in profile.terms)
        self._inner = {
            tuple(word.key for word in name[i : i + 3]) for name in names for i in range(len(name) - 2)
        }
        whole = [n for p in self.profiles if p.entity.domain in ("scene", "script") for n in p.names]
        self._whole = {tuple(word.key for word in name) for name in whole if _reads_as_grammar(name)}

    def find(self, request: str) -> list[Finding]:
        """Each clause of a request, with the entities that it could mean."""
        words = self._protect_names(self._places.join(self._speller.read(request[:_MAX_CHARACTERS])))
        findings = [Finding(order, self._matcher.match(order)) for order in read_request(words, self._terms)]
        return [_without_exceptions(finding, findings) for finding in findings]

    def _protect_names(self, words: list[Word]) -> list[Word]:
        """The "on" of "Siren on event" and the "after" of "After Hours" are names, not grammar."""
        keys = tuple(word.key for word in words)
        literal = {
            i + 1
            for i in range(len(keys) - 2)
            if keys[i : i + 3] in self._inner and not words[i + 2].sense.role
        }
        literal = {
            i
            for i in literal
            if words[i].sense.particle or words[i].sense.role in ("and", "to", "when", "if", "because")
        }
        for name in self._whole:
            for start in range(len(keys)):
                greeting = start == 0 and len(keys) > len(name) + 1 and words[0].sense.role == "filler"
                if keys[start : start + len(name)] == name and not greeting:
                    literal.update(range(start, start + len(name)))
        return [_as_name(word) if index in literal else word for index, word in enumerate(words)]


def _reads_as_grammar(name: Sequence[Word]) -> bool:
    if not name or any(word.sense.particle for word in name) or (len(name) == 1 and " " not in name[0].text):
        return False
    return bool(name[0].sense.role or name[0].sense.aims)


def _as_name(word: Word) -> Word:
    if word.sense.kind or word.sense.room or word.key == "room":
        return word
    return replace(word, sense=Sense(name=word.term, name_class="distinguishing"))


def _without_exceptions(finding: Finding, findings: Sequence[Finding]) -> Finding:
    order = finding.order
    if order.mood is not Mood.ORDER:
        return finding
    spared: set[str] = set()
    for other in findings:
        excepted = other.order.mood is Mood.EXCEPTION and other.order is not order.refers
        # "Lamp on, and the other lights off". Also "all the lights off and the lamp on".
        singled_out = (
            other is not finding
            and other.order.mood is Mood.ORDER
            and not other.order.guessed
            and order.target.many
            and (
                order.target.others
                or (
                    other.order.link == "then"
                    and not other.order.target.many
                    and other.order.aims != order.aims
                )
            )
        )
        if excepted or singled_out:
            spared |= {profile.device for profile in other.match.best}
    kept = [profile for profile in finding.match.best if profile.device not in spared]
    if not spared or not kept:
        return finding
    return Finding(
        order, Match(kept, [profile for profile in finding.match.rest if profile.device not in spared])
    )
