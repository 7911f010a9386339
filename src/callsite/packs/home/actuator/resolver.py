"""Reads requests against one home. The shortlist and the guard both work from what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol
from weakref import WeakKeyDictionary

from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.orders import Order
from callsite.packs.home.actuator.language.places import Places
from callsite.packs.home.actuator.language.reading import read_request
from callsite.packs.home.actuator.language.vocabulary import Sense
from callsite.packs.home.actuator.language.words import Speller, Word, keys_of, name_words
from callsite.packs.home.actuator.matching import Matcher
from callsite.packs.home.actuator.profiles import Profile, profile_all
from callsite.packs.home.entity import Entity

# A request is a few sentences. In anything longer, no part can be trusted to stand alone.
_MAX_CHARACTERS = 2000
_JOINING = ("and", "to", "when", "if", "because")


@dataclass(frozen=True)
class Finding:
    order: Order
    profiles: Sequence[Profile]
    """What it could mean."""


class Resolver:
    def __init__(self, entities: Sequence[Entity]) -> None:
        self._places = Places(entity.area for entity in entities)
        self.profiles = profile_all(entities, self._places)
        self._matcher = Matcher(self.profiles)
        self._terms = frozenset(term for profile in self.profiles for term in profile.terms)
        names = {tuple(name) for profile in self.profiles for name in (*profile.names, profile.area)}
        labels = {text or "" for p in self.profiles for text in (p.entity.device, p.entity.entity_id)}
        self._speller = Speller((w for name in (*names, *map(name_words, labels)) for w in name), self._terms)
        self._runs = {keys_of(name[start : start + 3]) for name in names for start in range(len(name) - 2)}
        titles = (name for p in self.profiles if p.entity.domain in ("scene", "script") for name in p.names)
        self._titles = {keys_of(name) for name in titles if _reads_as_grammar(name)}

    def find(self, request: str) -> list[Finding]:
        """Each clause of a request, with the entities that it could mean."""
        if len(request) > _MAX_CHARACTERS:
            return []
        words = self._protect_names(self._places.join(self._speller.read(request)))
        findings = []
        for order in read_request(words, self._terms):
            order.target, profiles = self._matcher.match(order)
            findings.append(Finding(order, profiles))
        return [_without_exceptions(finding, findings) for finding in findings]

    def _protect_names(self, words: list[Word]) -> list[Word]:
        """The "on" of "Siren on event" and the "after" of "After Hours" are names, not grammar."""
        keys = keys_of(words)
        literal = {
            index
            for index, word in enumerate(words[1:-1], 1)
            if (word.sense.particle or word.sense.role in _JOINING)
            and keys[index - 1 : index + 2] in self._runs
            and not words[index + 1].sense.role
        }
        for title in self._titles:
            # At the start of a longer request, "good morning" is a greeting.
            greeting = len(keys) > len(title) + 2 and words[0].sense.role == "filler"
            for start in range(int(greeting), len(keys)):
                if keys[start : start + len(title)] == title:
                    literal.update(range(start, start + len(title)))
        return [_as_name(word) if index in literal else word for index, word in enumerate(words)]


class _Home(Protocol):
    entities: tuple[Entity, ...]


_resolvers: WeakKeyDictionary[_Home, Resolver] = WeakKeyDictionary()


def resolver_of(home: _Home) -> Resolver:
    """A home is read once, on its first request."""
    if home not in _resolvers:
        _resolvers[home] = Resolver(home.entities)
    return _resolvers[home]


def _reads_as_grammar(name: Sequence[Word]) -> bool:
    if not name or any(word.sense.particle for word in name) or (len(name) == 1 and " " not in name[0].text):
        return False
    return bool(name[0].sense.role or name[0].sense.aims)


def _as_name(word: Word) -> Word:
    if word.sense.kind or word.sense.room:
        return word
    return replace(word, sense=Sense(name=word.term, name_class="distinguishing"))


def _without_exceptions(finding: Finding, findings: Sequence[Finding]) -> Finding:
    spared = {p.device for other in findings if _spares(other.order, finding.order) for p in other.profiles}
    kept = [profile for profile in finding.profiles if profile.device not in spared]
    # "Lamp off, but leave the lights on" does not take back its own order.
    return Finding(finding.order, kept) if kept or finding.order.target.many else finding


def _spares(other: Order, order: Order) -> bool:
    """Whether what one clause names is left out of another."""
    if other is order or other is order.refers or order.mood is not Mood.ORDER:
        return False
    if other.mood is Mood.EXCEPTION:
        return not (other.aims and order.aims) or bool(other.aims & order.aims) or not other.has_verb
    if other.mood is not Mood.ORDER or other.guessed or not order.target.many:
        return False
    # "Lamp on and the other lights off", "all the lights off but the lamp on".
    return order.target.others or (other.link == "but" and not other.target.many and other.aims != order.aims)
