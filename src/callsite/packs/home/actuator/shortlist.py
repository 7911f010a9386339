"""The few entities that a request could mean."""

import heapq
from dataclasses import dataclass

from callsite.packs.home.actuator.effects import services
from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.orders import Order
from callsite.packs.home.actuator.language.vocabulary import vocabulary
from callsite.packs.home.actuator.profiles import Profile
from callsite.packs.home.actuator.resolver import Finding, Resolver

# How many to offer for a clause that fits many devices or none, and how many beside those that fit.
_AMBIGUOUS = 8
_GUESSES = 4


@dataclass
class Candidate:
    profile: Profile
    orders: list[Order]
    """The orders that fit it. There are none if it only resembles what was said."""


def shortlist(resolver: Resolver, request: str, *, guarded: bool = False) -> list[Candidate]:
    """With `guarded`, it leaves out those on which the guard would drop any action."""
    findings = resolver.find(request)
    orders = [finding for finding in findings if finding.order.mood is Mood.ORDER]
    if not any(finding.profiles for finding in orders):
        # What reads as a question or a remark may be an order after all, which is for the model to say.
        orders = findings
    chosen: dict[Profile, Candidate] = {}
    for finding in orders:
        commands = finding.order.mood is Mood.ORDER
        for profile in (
            finding.profiles if commands and finding.order.target.many else finding.profiles[:_AMBIGUOUS]
        ):
            chosen.setdefault(profile, Candidate(profile, [])).orders += [finding.order] if commands else []
    if guarded:
        return [candidate for candidate in chosen.values() if candidate.orders]
    for finding in orders:
        for profile in _guesses(finding, resolver) if not finding.order.guessed else ():
            chosen.setdefault(profile, Candidate(profile, []))
    return list(chosen.values())


def _guesses(finding: Finding, resolver: Resolver) -> list[Profile]:
    """Entities that are more like a clause than those that fit it, in case it was misread."""
    order, target = finding.order, finding.order.target
    words = (*order.words, *target.required, *target.rooms, *target.hints)
    said = {word.term for word in words if not (word.sense.role or word.sense.particle)}
    kinds = {target.kind or target.spare_kind or order.implied_kind} - {None}
    kinds = kinds or {word.sense.implies for word in order.words}
    lost = not finding.profiles
    makers = {word.term for word in target.required if word.unknown and lost}

    def overlap(profile: Profile) -> float:
        named = not profile.own.isdisjoint(said)
        if profile.setting and not named and makers.isdisjoint(profile.terms):
            return 0
        return len(said & profile.terms) + 1.5 * (not kinds.isdisjoint(profile.kinds)) + 0.6 * named

    if lost and order.mood is Mood.ORDER:
        scores = {p: overlap(p) + _faint_likeness(p, order) for p in resolver.profiles}
    else:
        scores = {p: overlap(p) for p in resolver.index.with_any(said, filter(None, kinds))}
    # A clause that was understood is only doubted for something that fits clearly better.
    least = max((overlap(profile) + 1 for profile in finding.profiles), default=0)
    # A name that was said, and that nothing which fits has, is doubt enough.
    unused = {word.term for word in order.words if word.is_thing}.difference(
        *(p.terms for p in finding.profiles)
    )
    scores = {p: s for p, s in scores.items() if s > least or (s and not p.own.isdisjoint(unused))}
    return heapq.nlargest(_AMBIGUOUS if lost else _GUESSES, scores, key=scores.__getitem__)


def _faint_likeness(profile: Profile, order: Order) -> float:
    """The model knows more words than the lists do, so it is shown what a strange word could stand for."""
    if profile.setting:
        return 0
    known, target = vocabulary().kinds, order.target
    kind = target.kind or order.implied_kind
    related = kind is not None and known[kind].lineage[-1] in profile.kinds
    # Few domains can pause or open, where nearly all can switch on.
    able = not order.aims & {"on", "off"} and bool(order.aims & services().domain_aims[profile.entity.domain])
    could_be_anything = profile.kinds.keys() == {"plug"} and (kind is None or "switch" in known[kind].domains)
    starts = {word.key[:3] for word in (*target.required, *target.hints)}
    alike = any(word.unknown and word.key[:3] in starts for word in profile.names[0])
    return 0.9 * alike + 0.8 * related + 0.4 * able + 0.3 * (could_be_anything and target.named)
