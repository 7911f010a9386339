"""The few entities that a request could mean."""

import heapq
from dataclasses import dataclass

from callsite.packs.home.actuator.index import Index
from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.orders import Order
from callsite.packs.home.actuator.profiles import Profile
from callsite.packs.home.actuator.resolver import Finding, Resolver

# How many to offer for a clause that means one device and fits many, and for one that fits none.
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
        for profile in _guesses(finding, resolver.index) if not finding.order.guessed else ():
            chosen.setdefault(profile, Candidate(profile, []))
    return list(chosen.values())


def _guesses(finding: Finding, index: Index) -> list[Profile]:
    """Entities that share more words with a clause than those that fit it, in case it was misread."""
    order, target = finding.order, finding.order.target
    words = (*order.words, *target.required, *target.rooms, *target.hints)
    said = {word.term for word in words if not (word.sense.role or word.sense.particle)}
    kinds = {target.kind or target.spare_kind or order.implied_kind} - {None}
    kinds = kinds or {word.sense.implies for word in order.words}

    makers = {word.term for word in target.required if word.unknown and not finding.profiles}

    def overlap(profile: Profile) -> float:
        named = not profile.own.isdisjoint(said)
        if profile.setting and not named and makers.isdisjoint(profile.terms):
            return 0
        return len(said & profile.terms) + 1.5 * (not kinds.isdisjoint(profile.kinds)) + 0.6 * named

    # A clause that was understood is only doubted for something that fits clearly better.
    least = max((overlap(profile) + 1 for profile in finding.profiles), default=0)
    closest = heapq.nlargest(_GUESSES, index.with_any(said, filter(None, kinds)), key=overlap)
    return [profile for profile in closest if overlap(profile) > least]
