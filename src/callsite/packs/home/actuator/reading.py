"""Reading a whole request: each clause is completed with what the others say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from callsite.packs.home.actuator.clauses import Mood, split_clauses
from callsite.packs.home.actuator.orders import Order, Target, read_order
from callsite.packs.home.actuator.words import Word

_ACTIVE = (Mood.ORDER, Mood.LATER, Mood.RETRACTED, Mood.EXCEPTION)


def read_request(words: Sequence[Word], home_terms: frozenset[str]) -> list[Order]:
    orders = [read_order(clause, home_terms) for clause in split_clauses(words)]
    _mark_topics(orders)
    _share_aims(orders)
    _share_targets(orders)
    for order in orders:
        _settle_aims(order)
    return [*orders, *_answers_to_complaints(orders)]


def _says_what_to_do(order: Order) -> bool:
    return bool(order.aims or order.numbers or order.values)


def _mark_topics(orders: Sequence[Order]) -> None:
    """ "Kitchen speaker, pause" and "in the kitchen, lights on" are one order each, and not lists."""
    for index, (order, after) in enumerate(pairwise(orders)):
        opens = all(other.mood is not Mood.ORDER for other in orders[:index]) or order.link in (
            "stop",
            "then",
        )
        if (
            opens
            and order.mood is Mood.ORDER
            and not (_says_what_to_do(order) or order.has_verb)
            and after.link in ("comma", "stop")
        ):
            place_only = order.target.rooms and not order.target.named and not after.target.rooms
            if place_only or after.target.empty:
                order.mood = Mood.TOPIC


def _share_aims(orders: Sequence[Order]) -> None:
    """ "Turn off the lamp and the fan", and "turn the lamp and the fan off"."""
    active = [order for order in orders if order.mood in _ACTIVE]
    for before, order in pairwise(active):
        continues = order.mood is before.mood or before.mood is Mood.RETRACTED
        if continues and not order.aims and not order.has_verb and not order.target.empty:
            bare = not _says_what_to_do(order)
            order.aims, order.implied_kind = before.aims if bare else frozenset(), before.implied_kind
            order.aspects = order.aspects or before.aspects
            if bare:
                order.numbers, order.values, order.relative = before.numbers, before.values, before.relative
    for order, after in reversed(list(pairwise(active))):
        if order.mood is after.mood and not order.target.empty and not (order.numbers or order.values):
            if not order.aims and (
                order.has_verb or after.link == "and" or not after.has_verb or after.target.empty
            ):
                order.aims, order.implied_kind = after.aims, after.implied_kind
            if not after.has_verb and (
                order.aims == after.aims
                or "set" in order.aims
                or (not after.aims and order.aims & {"up", "down"})
            ):
                order.numbers, order.values, order.relative = after.numbers, after.values, after.relative
                order.aspects = order.aspects or after.aspects


def _share_targets(orders: Sequence[Order]) -> None:
    for index, order in enumerate(orders):
        after = orders[index + 1] if index + 1 < len(orders) else None
        if after and after.mood is order.mood and after.link in ("and", "comma") and not after.has_verb:
            _complete_from_next(order, orders[index + 1 :])
        earlier = [other for other in orders[:index] if not other.target.empty]
        later = [other for other in orders[index + 1 :] if not other.target.empty]
        if order.mood in _ACTIVE:
            _complete_from_context(order, earlier[-1] if earlier else None, later[0] if later else None)
            _place_from_context(order, earlier, later)


def _complete_from_next(order: Order, following: Sequence[Order]) -> None:
    """ "The kitchen and bedroom lights", and "the lamp and the fan in the bedroom"."""
    target = order.target
    run = []
    for other in following:
        if other.has_verb or other.mood is not order.mood:
            break
        run.append(other.target)
    last = next((other for other in run if other.kind), None)
    if last and not target.kind and not target.empty and not target.everything:
        target.spare_kind, target.many = last.kind, target.many or (last.many and not target.required)
    if target.named and not target.rooms and not target.anywhere:
        target.hints += next((other.rooms for other in run if other.rooms), [])


def _complete_from_context(order: Order, before: Order | None, after: Order | None) -> None:
    target = order.target
    if target.empty:
        source = before or (after if after and after.mood is not Mood.ORDER else None)
        wanted = _says_what_to_do(order) and not (
            order.implied_kind and not target.pronoun and source and source.mood is Mood.ORDER
        )
        if source and wanted and not (source.complaints and not source.target.kind):
            order.target = replace(
                source.target, many=source.target.many or target.many, others=target.others
            )
            order.refers = source
        elif source and wanted:
            target.rooms = source.target.rooms
        return
    if (
        before
        and not target.kind
        and not target.spare_kind
        and not target.everything
        and (not order.has_verb or target.pronoun or target.others)
    ):
        # "The lights in the kitchen and the hall", "all the lights except the bedroom".
        target.spare_kind = before.target.kind or before.target.spare_kind
        target.everything = before.target.everything and not target.required
        target.many |= before.target.many and not target.required
        if not target.required:
            target.hints += [word for word in before.target.required if not word.sense.kind]


def _place_from_context(order: Order, earlier: Sequence[Order], later: Sequence[Order]) -> None:
    """The room of "it's dark in the shed, light on" binds. That of the order before only helps to choose."""
    target = order.target
    if target.rooms:
        return
    nearby = [*reversed(earlier), *(other for other in later[:1] if other.mood is Mood.REMARK)]
    source = next(
        (other for other in nearby if other.target.rooms and other.mood is not Mood.EXCEPTION), None
    )
    if source is None:
        return
    generic = all(word.sense.kind for word in target.required)
    if source.mood is Mood.TOPIC or (
        source.complaints and generic and not target.anywhere and nearby[0] is source
    ):
        target.rooms = source.target.rooms
    elif not target.anywhere:
        target.hints = [*target.hints, *source.target.rooms]
        target.context = source.target.rooms if source.mood is Mood.REMARK and generic else []


def _settle_aims(order: Order) -> None:
    """A value says more than the verb: "dim it to 80" may well brighten it."""
    aims = order.aims
    if "volume" in order.aspects and aims & {"on", "off"} and not order.numbers:
        aims = frozenset({"mute" if "off" in aims else "unmute"})
    if order.target.kind in ("music", "player") and aims & {"on", "off"}:
        aims |= {"play"} if "on" in aims else {"stop"}
    valued = set()
    if (order.numbers and not order.relative) or any(word.sense.value_of == "level" for word in order.values):
        valued.add("set")
    if order.values or (order.numbers and "source" in order.aspects):
        valued.add("choose")
    if valued and aims <= {"set", "choose", "up", "down", "on", "start", "open", "close", "play"}:
        aims = frozenset(valued) | (frozenset() if aims & {"up", "down"} else aims & {"on", "start", "play"})
    order.aims = aims


def _answers_to_complaints(orders: Sequence[Order]) -> Iterator[Order]:
    """ "It's dark in the kitchen" asks for light, unless the request goes on to say what it wants."""
    active = [order for order in orders if order.mood in _ACTIVE]
    if any(order.target.named or order.valued for order in active):
        return
    vague = next((order for order in active if order.aims and order.mood is Mood.ORDER), None)
    for order in orders:
        if order.mood is not Mood.REMARK:
            continue
        for word in order.complaints:
            for kind, aims in word.sense.complaint.items():
                named = order.target.required if order.target.kind else []
                target = Target(
                    kind=kind,
                    required=named,
                    rooms=order.target.rooms,
                    many=bool(order.target.rooms) and not named,
                )
                if vague:
                    yield replace(vague, target=target)
                else:
                    yield Order(mood=Mood.ORDER, link="stop", target=target, aims=aims, guessed=True)
