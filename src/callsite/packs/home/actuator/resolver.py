"""Reads requests against one home. The shortlist and the guard both work from what it finds."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol
from weakref import WeakKeyDictionary

from callsite.packs.home.actuator.effects import services
from callsite.packs.home.actuator.index import Index
from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.names import Name, Names
from callsite.packs.home.actuator.language.orders import Order
from callsite.packs.home.actuator.language.places import Places
from callsite.packs.home.actuator.language.reading import read_request
from callsite.packs.home.actuator.language.words import Speller, Word, literal, name_words
from callsite.packs.home.actuator.matching import Matcher
from callsite.packs.home.actuator.profiles import Profile, profile_all
from callsite.packs.home.entity import Entity

# A request is a few sentences. In anything longer, no part can be trusted to stand alone.
_MAX_CHARACTERS = 2000
_DOTTED = re.compile(r"\b[a-z_]+\.\w+")


@dataclass(frozen=True)
class Finding:
    order: Order
    profiles: Sequence[Profile]
    """What it could mean."""


class Resolver:
    def __init__(self, entities: Sequence[Entity]) -> None:
        self._places = Places(entity.area for entity in entities)
        self.profiles = profile_all(entities, self._places)
        self.index = Index(self.profiles)
        self._matcher = Matcher(self.profiles, self.index)
        self._terms = frozenset(term for profile in self.profiles for term in profile.terms)
        names = {tuple(name) for profile in self.profiles for name in (*profile.names, profile.area)}
        labels = {text or "" for p in self.profiles for text in (p.entity.device, p.entity.entity_id)}
        self._speller = Speller((w for name in (*names, *map(name_words, labels)) for w in name), self._terms)
        self._ids = {entity.entity_id for entity in entities}
        self._names = Names(
            devices=self._names_in(services().aims.keys() - {"scene", "script", "automation"}),
            titles=self._names_in({"scene", "script"}),
            automations=self._names_in({"automation"}),
        )

    def find(self, request: str) -> list[Finding]:
        """Each clause of a request, with the entities that it could mean."""
        if len(request) > _MAX_CHARACTERS:
            return []
        words = self._names.protect(self._places.join(list(self._words(request))))
        findings = []
        for order in read_request([replace(word, at_home=word.term in self._terms) for word in words]):
            order.target, profiles = self._matcher.match(order)
            findings.append(Finding(order, profiles))
        return [_without_exceptions(finding, findings) for finding in findings]

    def _names_in(self, domains: Container[str]) -> list[Name]:
        return [name for p in self.profiles if p.entity.domain in domains for name in p.names]

    def _words(self, request: str) -> Iterator[Word]:
        """An entity's id is one word, as is what can only be the id of one that the home lacks."""
        start = 0
        for match in _DOTTED.finditer(request):
            if match[0] in self._ids or "_" in match[0]:
                yield from self._speller.read(request[start : match.start()])
                yield literal(match[0])
                start = match.end()
        yield from self._speller.read(request[start:])


class _Home(Protocol):
    entities: tuple[Entity, ...]


_resolvers: WeakKeyDictionary[_Home, Resolver] = WeakKeyDictionary()


def resolver_of(home: _Home) -> Resolver:
    """A home is read once, on its first request."""
    if home not in _resolvers:
        _resolvers[home] = Resolver(home.entities)
    return _resolvers[home]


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
