"""The few entities that a request could mean."""

from collections.abc import Sequence

from callsite.packs.home.actuator.clauses import Mood
from callsite.packs.home.actuator.orders import Order
from callsite.packs.home.actuator.profiles import Profile
from callsite.packs.home.actuator.resolver import Finding, Resolver
from callsite.packs.home.entity import Entity

# How many to offer for a clause that means one device and fits many, or that fits none.
_AMBIGUOUS = 8
_GUESSES = 4


def shortlist(resolver: Resolver, request: str) -> list[Entity]:
    findings = resolver.find(request)
    orders = [finding for finding in findings if finding.order.mood is Mood.ORDER]
    if not any(finding.match.best for finding in orders):
        # What reads as a question or a remark may be an order after all, which is for the model to say.
        orders = findings
    chosen = [profile for finding in orders for profile in _candidates(finding, resolver.profiles)]
    return [profile.entity for profile in dict.fromkeys(chosen)]


def _candidates(finding: Finding, profiles: Sequence[Profile]) -> Sequence[Profile]:
    order, best = finding.order, finding.match.best
    if best:
        return best if order.target.many and order.mood is Mood.ORDER else best[:_AMBIGUOUS]
    return [] if order.guessed else _guesses(order, profiles)


def _guesses(order: Order, profiles: Sequence[Profile]) -> list[Profile]:
    """The entities that share most words with a clause, in case one of its words was misread."""
    target = order.target
    said = {word.term for word in (*target.required, *target.rooms, *target.hints, *order.values)}
    if not said:
        return []
    scored = []
    for profile in profiles:
        shared = len(said & profile.terms) + 1.5 * (target.kind in profile.kinds)
        if shared and (not profile.setting or profile.own & said):
            scored.append((shared + 0.6 * bool(profile.own & said), profile))
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [profile for _, profile in scored[:_GUESSES]]
