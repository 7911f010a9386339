"""The one reader of requests. The shortlist, the guard and the assistant all work from what it finds.

A request is matched whole against Home Assistant's templates. Other English is read by our rules, and other
languages by the names and cue words in them.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Protocol
from weakref import WeakKeyDictionary

from callsite.packs.home.actuator.effects import services
from callsite.packs.home.actuator.index import Index
from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.names import Name, Names
from callsite.packs.home.actuator.language.orders import Order, Target
from callsite.packs.home.actuator.language.places import Places
from callsite.packs.home.actuator.language.reading import read_request
from callsite.packs.home.actuator.language.words import Speller, Word, literal, name_words
from callsite.packs.home.actuator.matching import Matcher
from callsite.packs.home.actuator.profiles import Finding, Profile, profile_all
from callsite.packs.home.codes import without_codes
from callsite.packs.home.entity import Entity
from callsite.packs.home.languages import clauses_of, fold, is_english, is_negated, words_of

if TYPE_CHECKING:
    from callsite.packs.home.actuator.language.mentions import Mentions
    from callsite.packs.home.actuator.language.templates import Templates

# A request is a few sentences. In anything longer, no part can be trusted to stand alone.
_MAX_CHARACTERS = 2000
_MAX_CLAUSES = 3
_DOTTED = re.compile(r"\b[a-z_]+\.\w+")
_LIST_WORDS = re.compile(r"\b(list|to ?do|tasks)\b")


class Resolver:
    def __init__(self, entities: Sequence[Entity], language: str = "en") -> None:
        self.language, self.entities = language, {entity.entity_id: entity for entity in entities}
        self._places = Places(name for e in entities for name in (*e.area_names, *e.floor_names))
        self.profiles = profile_all(entities, self._places)
        # The rules do not read to-do lists, whose items can be any words at all.
        self._lists = [
            Profile(entity=e, names=[()], area=(), device=e.entity_id) for e in entities if e.domain == "todo"
        ]
        self.index = Index(self.profiles)
        self._matcher = Matcher(self.profiles, self.index)
        self._terms = frozenset(term for profile in self.profiles for term in profile.terms)
        names = {tuple(name) for profile in self.profiles for name in (*profile.names, profile.area)}
        labels = {
            text or ""
            for e in (profile.entity for profile in self.profiles)
            for text in (e.device, e.entity_id, *e.area_aliases, *e.floor_names)
        }
        self._speller = Speller((w for name in (*names, *map(name_words, labels)) for w in name), self._terms)
        self._names = Names(
            devices=self._names_in(services().aims.keys() - {"scene", "script", "automation"}),
            titles=self._names_in({"scene", "script"}),
            automations=self._names_in({"automation"}),
        )
        self.find = lru_cache(maxsize=64)(self._find)
        """Each clause of a request, with the entities that it could mean, given where it was said."""

    def _find(self, request: str, area: str | None = None) -> Sequence[Finding]:
        if len(request) > _MAX_CHARACTERS:
            return []
        request = without_codes(request, self.entities.values(), self.language)
        matched = self._templates.find(request, area)
        if not is_english(self.language):
            if not matched and self._mentions.is_english(request):
                return self._in_english.find(request, area)
            return (
                matched
                or self._in_one_clause(request, area)
                or self._mentions.find(request, area)
                or self._templates.find(request, area, search=True)
            )
        matched = [each for each in matched if each.profiles]
        ruled = self.by_rules(request, area)
        if matched and _is_surer(matched, ruled):
            return matched
        if listed := self._listed(request, ruled):
            return listed
        from callsite.packs.home.actuator.language.plain import plainly_ordered

        plain = plainly_ordered(request, ruled, self._read).union(*(each.plain for each in matched))
        return [replace(each, plain=plain) for each in ruled]

    def _in_one_clause(self, request: str, area: str | None) -> list[Finding]:
        """A template beside a remark: "we're leaving, turn off all the lights". It is no plain order."""
        clauses = clauses_of(request)
        for index, clause in enumerate(clauses if 1 < len(clauses) <= _MAX_CLAUSES else ()):
            rest = " ".join(clauses[:index] + clauses[index + 1 :])
            harmless = self._mentions.leaves_alone(rest) and not is_negated(rest, self.language)
            found = self._templates.find(clause.strip(" ,"), area) if harmless else []
            if any(each.profiles for each in found):
                return [replace(each, plain=frozenset()) for each in found]
        return []

    def by_rules(self, request: str, area: str | None = None) -> list[Finding]:
        """What the English rules alone make of a request."""
        if len(request) > _MAX_CHARACTERS:
            return []
        words = self._names.protect(self._read(request))
        findings = []
        for order in read_request([replace(word, at_home=word.term in self._terms) for word in words]):
            order.target, profiles = self._matcher.match(order)
            findings.append(Finding(order, _nearby(order.target, profiles, area)))
        return [_without_exceptions(finding, findings) for finding in findings]

    @cached_property
    def _templates(self) -> "Templates":
        from callsite.packs.home.actuator.language.templates import Templates

        return Templates(list(self.entities.values()), [*self.profiles, *self._lists], self.language)

    @cached_property
    def _in_english(self) -> "Resolver":
        return Resolver(list(self.entities.values()))

    @cached_property
    def _mentions(self) -> "Mentions":
        from callsite.packs.home.actuator.language.mentions import Mentions

        return Mentions([*self.profiles, *self._lists], self.language)

    def _listed(self, request: str, ruled: Sequence[Finding]) -> list[Finding]:
        """An order about a to-do list, which is then about no device that its item names."""
        said = " ".join(words_of(request))
        named = [
            p for p in self._lists if any(f" {' '.join(words_of(n))} " in f" {said} " for n in p.entity.names)
        ]
        lists = named or (self._lists if _LIST_WORDS.search(said) else [])
        if not lists or not ruled or ruled[0].order.mood in (Mood.QUESTION, Mood.EXCEPTION):
            return []
        order = Order(mood=Mood.ORDER, link="stop", target=Target(), has_verb=True)
        order.leaning = self._mentions.leaning(said.split()[:3], "todo")
        # "Turn off the lamp and add bulbs to the list" is about both.
        first = ruled[0].order
        return [*(ruled[:-1] if first.aims - {"manage"} and ruled[0].profiles else ()), Finding(order, lists)]

    def _read(self, text: str) -> list[Word]:
        return self._places.join(list(self._words(text)))

    def _names_in(self, domains: Container[str]) -> list[Name]:
        return [name for p in self.profiles if p.entity.domain in domains for name in p.names]

    def _words(self, request: str) -> Iterator[Word]:
        """An entity's id is one word, as is what can only be the id of one that the home lacks."""
        start = 0
        for match in _DOTTED.finditer(request):
            if match[0] in self.entities or "_" in match[0]:
                yield from self._speller.read(request[start : match.start()])
                yield literal(match[0])
                start = match.end()
        yield from self._speller.read(request[start:])


class _Home(Protocol):
    entities: tuple[Entity, ...]
    language: str


_resolvers: WeakKeyDictionary[_Home, Resolver] = WeakKeyDictionary()


def resolver_of(home: _Home) -> Resolver:
    """A home is read once, on its first request."""
    if home not in _resolvers:
        _resolvers[home] = Resolver(home.entities, home.language)
    return _resolvers[home]


def _is_surer(matched: Sequence[Finding], ruled: Sequence[Finding]) -> bool:
    """Whether to go by the templates. The rules know which of a room's lights is a lamp, and which a plug."""
    if any(each.order.by_name for each in matched):
        return True
    orders = [each for each in ruled if each.order.mood is Mood.ORDER and each.order.directed]
    if any(each.order.target.kind == "lamp" for each in orders):
        return False
    if any(each.order.numbers and not (each.order.aspects or each.order.target.named) for each in orders):
        return False  # "The study to 22" is a temperature, even where the study has only lights.
    aims = {aim for each in matched for aim in each.order.aims}
    return not any(each.profiles and each.order.aims & aims and not each.is_ambiguous for each in orders)


def _nearby(target: Target, profiles: Sequence[Profile], area: str | None) -> Sequence[Profile]:
    """A request that names no place means the speaker's room, if anything there fits."""
    if area is None or target.rooms or target.anywhere or target.everything:
        return profiles
    return [p for p in profiles if fold(area) in map(fold, p.entity.area_names)] or profiles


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
