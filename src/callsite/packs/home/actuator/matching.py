"""Finding the entities that an order could mean."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from callsite.packs.home.actuator.effects import services
from callsite.packs.home.actuator.orders import Order, Target
from callsite.packs.home.actuator.profiles import LIKELY, POSSIBLE, SURE, Profile
from callsite.packs.home.actuator.vocabulary import vocabulary
from callsite.packs.home.actuator.words import Word, kind_term

_OVERHEAD = frozenset({"light", "pendant", "chandelier", "spot", "downlight"})


@dataclass(frozen=True)
class Match:
    best: Sequence[Profile] = ()
    """What the order supports."""
    rest: Sequence[Profile] = ()
    """What it does not contradict but fits less well, best first."""


class Matcher:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles
        self._rooms = {room for profile in profiles for room in profile.rooms}
        self._areas = {tuple(profile.area) for profile in profiles if profile.area}
        self._devices_of_kind: dict[str, set[str]] = defaultdict(set)
        for profile in profiles:
            for kind in profile.kinds if not profile.setting else ():
                self._devices_of_kind[kind].add(profile.device)

    def match(self, order: Order) -> Match:
        for target in _readings(order):
            if (match := self._match(order, target)).best:
                return match
        return Match()

    def _match(self, order: Order, target: Target) -> Match:
        domains = _domains(order, target)
        said = {word.term for word in (*target.required, *target.rooms, *target.hints)}
        rooms = [(self._meant_rooms(word), self._other_areas(word, said)) for word in target.rooms]
        ranked = []
        for profile in self._profiles:
            if profile.entity.domain not in domains:
                continue
            if (fit := _identity(profile, target, said)) < (LIKELY if order.guessed else POSSIBLE):
                continue
            if not all(
                word.term in profile.terms or _excuses(profile, word, target) for word in target.required
            ):
                continue
            placed = sum(
                bool(meant & profile.rooms) and tuple(profile.area) not in other for meant, other in rooms
            )
            if placed == len(rooms) or self._may_be_there(profile, target):
                ranked.append((_rank(profile, order, target, said, fit, placed), profile))
        ranked.sort(key=lambda pair: pair[0], reverse=True)
        best = [profile for rank, profile in ranked if rank == ranked[0][0]]
        elsewhere = target.context and not any(
            self._meant_rooms(w) & p.rooms for w in target.context for p in best
        )
        if elsewhere and not target.many and len({profile.device for profile in best}) > 1:
            return Match()
        return Match(best, [profile for _, profile in ranked[len(best) :]])

    def _meant_rooms(self, word: Word) -> frozenset[str]:
        room = word.sense.room or ""
        if room == "inside":
            return frozenset(self._rooms - vocabulary().zones["outside"] - {"outside"})
        wider = vocabulary().zones.get(room, frozenset())
        if room not in self._rooms or word.plural:
            wider |= vocabulary().otherwise.get(room, frozenset())
        return wider | {room}

    def _other_areas(self, word: Word, said: set[str]) -> set[tuple[Word, ...]]:
        """Areas that another fits better: "Sam's Bedroom" for "the bedroom", if there is a "Bedroom"."""

        def closeness(area: Sequence[Word]) -> tuple[bool, bool]:
            return all(each.term in said or each.sense.role for each in area), any(
                each.key == word.key for each in area
            )

        areas = [area for area in self._areas if any(each.term == word.term for each in area)]
        if word.plural or not areas:
            return set()
        best = max(map(closeness, areas))
        return {area for area in areas if closeness(area) != best}

    def _may_be_there(self, profile: Profile, target: Target) -> bool:
        """Whether a room that the request names and the profile lacks leaves it possible."""
        kinds = [vocabulary().kinds[kind] for kind in profile.kinds]
        rooms = {word.sense.room for word in target.rooms}
        outdoors = vocabulary().zones["outside"] | {"outside"}
        if any(
            ("outside" if room in outdoors else "inside") in kind.tends for kind in kinds for room in rooms
        ):
            return not profile.setting
        if profile.placed or profile.setting:
            return False
        if any(word.term in profile.own for word in target.required):
            return rooms <= self._rooms
        only = target.kind is not None and len(self._devices_of_kind.get(target.kind, ())) == 1
        return only and any(rooms <= kind.rooms for kind in kinds)


def _readings(order: Order) -> Iterable[Target]:
    """The ways to read a target, likeliest first."""
    target = order.target
    if target.kind or target.everything:
        yield target
        return
    if target.spare_kind:
        yield replace(target, kind=target.spare_kind)
        if not target.required and not order.aspects:
            return
    if target.required:
        yield target
    # "Play some jazz" and "vacuum the rug" name no device, so the verb says which.
    for kind in _implied_kinds(order):
        if not target.required or vocabulary().kinds[kind].tends:
            yield replace(target, kind=kind, many=target.many or (kind == "light" and bool(target.rooms)))
    if order.values:
        yield replace(
            target, required=[*target.required, *order.values], rooms=[], hints=[*target.hints, *target.rooms]
        )


def _implied_kinds(order: Order) -> list[str]:
    kinds = [kind for aspect in sorted(order.aspects) for kind in sorted(vocabulary().aspect_kinds[aspect])]
    if kinds or order.implied_kind:
        return kinds or [order.implied_kind or ""]
    if any(word.sense.value_of == "mode" for word in order.values):
        return ["climate"]
    if order.numbers:
        return ["light"] if "level" in order.aspects else ["climate", "light"]
    if order.aims & {"up", "down", "stop"}:
        return ["player"]
    return ["light"] if order.aims & {"on", "off"} and order.target.rooms else []


def _domains(order: Order, target: Target) -> set[str]:
    known = services()
    domains = {domain for domain, aims in known.domain_aims.items() if aims & order.aims or not order.aims}
    if target.everything and not target.kind and order.aims & {"on", "off"}:
        domains &= known.everything
    if order.aims <= {"set", "choose", "up", "down"}:
        for aspect in order.aspects:
            if kinds := vocabulary().aspect_kinds[aspect]:
                fitting = {domain for kind in kinds for domain in vocabulary().kinds[kind].domains}
                domains &= (
                    fitting | known.named | ({"water_heater", "light"} if aspect == "temperature" else set())
                )
    return domains


def _identity(profile: Profile, target: Target, said: set[str]) -> int:
    """How well the request names the entity itself, and not something near it. 0 if it does not."""
    fit = _kind_fit(profile, target.kind, target) if target.kind else 0
    if profile.setting:
        if not profile.own & said:
            # "The camera's light" can mean its status LED, where "the light" cannot.
            owner = any(
                word.sense.kind != target.kind and word.term in profile.terms for word in target.required
            )
            return POSSIBLE if owner and target.kind == "light" and "led" in profile.own else 0
        if (
            target.kind
            and not fit
            and kind_term(target.kind) not in profile.terms
            and not (target.kind == "light" and "led" in profile.own)
        ):
            return 0
        return fit or POSSIBLE
    if target.kind:
        named_so = (
            any(name[-1].sense.kind == target.kind for name in profile.names if name)
            and len(target.required) > 1
        )
        return fit or (POSSIBLE if named_so else 0)
    return SURE if target.everything or any(word.term in profile.own for word in target.required) else 0


def _kind_fit(profile: Profile, kind: str, target: Target) -> int:
    if kind in profile.kinds:
        return profile.kinds[kind]
    known = vocabulary().kinds
    if known[kind].near & profile.kinds.keys():
        return POSSIBLE
    # A media player that nothing describes further may be the television.
    lineage = known[kind].lineage
    vague = (
        profile.nameless and lineage[-1] in profile.kinds and all(other in lineage for other in profile.kinds)
    )
    if lineage[-1] == "light":
        # Someone who called it "Hall Light" would not ask for the chandelier.
        vague = vague and bool(target.rooms) and not any(word.key == "light" for word in profile.names[0])
    return POSSIBLE if vague else 0


def _excuses(profile: Profile, word: Word, target: Target) -> bool:
    """Whether a word that is nowhere in the profile may still be true of it."""
    if word.sense.kind:
        return bool(_kind_fit(profile, word.sense.kind, target)) or (
            word.sense.kind == "light" and "led" in profile.own
        )
    if any(word.key in vocabulary().kinds[kind].tends for kind in profile.kinds):
        return True
    if word.term == "power" or (word.term == "led" and "strip" in profile.kinds):
        return True
    if word.sense.name_class != "fittings" or not (profile.nameless and target.rooms) or profile.setting:
        return False
    if "light" not in profile.kinds:
        return "extractor" not in profile.kinds
    # A room's light is on its ceiling, and its lamp may be anywhere else.
    if word.term == "ceiling":
        return all(kind in _OVERHEAD or fit < SURE for kind, fit in profile.kinds.items())
    return target.kind != "light" and target.kind in profile.kinds


def _rank(
    profile: Profile, order: Order, target: Target, said: set[str], fit: int, placed: int
) -> tuple[int, ...]:
    required = sum(word.term in profile.terms for word in target.required if not word.sense.kind)
    hinted = len({word.term for word in target.hints} & profile.terms)
    # Opening means a cover where there is one, and a lock only otherwise.
    native = not (profile.entity.domain == "lock" and "open" in order.aims)
    if target.many and not profile.setting:
        return placed, required, True, native, fit > POSSIBLE, hinted
    unsaid = min(sum(not _is_said(word, said, target) for word in name) for name in profile.names)
    in_name = max(
        sum(word.term in said for word in name if word.sense.kind != "light" and not word.sense.room)
        for name in profile.names
    )
    return (
        placed,
        required,
        not profile.setting,
        native,
        fit > POSSIBLE,
        hinted,
        fit,
        -unsaid if profile.setting else unsaid == 0,
        bool(in_name) and not target.kind,
    )


def _is_said(word: Word, said: set[str], target: Target) -> bool:
    return (
        word.term in said
        or bool(word.sense.role or word.sense.particle)
        or (word.sense.kind is not None and word.sense.kind == target.kind)
    )
