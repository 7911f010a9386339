"""The things in a home that people ask for, each with all the entities that stand for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from callsite.packs.home.entity import Entity
from callsite.packs.home.from_home.vocabulary import KINDS, ROOMS, SETTINGS, Kind, words

_PLACES = frozenset().union(*ROOMS.values())
_GENERAL = {kind.domain: kind for kind in KINDS}
_READ_ONLY = frozenset(
    {"sensor", "binary_sensor", "update", "event", "weather", "sun", "air_quality", "image", "automation"}
)


@dataclass(frozen=True, eq=False)
class Thing:
    entities: tuple[Entity, ...]
    """Several when a device is listed more than once. The best described comes first."""

    @property
    def first(self) -> Entity:
        return self.entities[0]

    @cached_property
    def domain(self) -> str:
        return self.first.domain

    @property
    def ids(self) -> list[str]:
        return sorted(entity.entity_id for entity in self.entities)

    @cached_property
    def named(self) -> frozenset[str]:
        """The words of its names."""
        return words(*(text for entity in self.entities for text in (name_of(entity), *entity.aliases)))

    @cached_property
    def described(self) -> frozenset[str]:
        """Every word that the home has for it."""
        return self.named.union(
            *(
                words(e.entity_id.partition(".")[2], e.area, e.device, e.attributes.get("device_class"))
                for e in self.entities
            )
        )

    @cached_property
    def kind(self) -> Kind | None:
        kinds = [kind for kind in KINDS if kind.domain == self.domain]
        classes = words(*(entity.attributes.get("device_class") for entity in self.entities))
        devices = words(*(entity.device for entity in self.entities))
        found = chain(
            (kind for kind in kinds if classes & kind.words.union(kind.classes)),
            (kind for clue in (self.named, devices) for kind in kinds if kind.words & clue),
        )
        return next(found, _GENERAL.get(self.domain))

    @cached_property
    def answers_to(self) -> frozenset[str]:
        """Every word that someone might use for it. Too many only costs a case; too few makes a wrong key."""
        nouns = words(*(kind.noun for kind in KINDS if self.may_be(kind)))
        hinted = [words(room) for room, hints in ROOMS.items() if hints & self.described]
        return self.described.union(nouns, *([] if self.first.area else hinted))

    def may_be(self, kind: Kind) -> bool:
        """Whether someone might call it that. A plug named "Floor Lamp" is a light to its owner."""
        if self.kind and kind.noun in (self.kind.noun, *self.kind.passes_for):
            return True
        return kind is _GENERAL.get(self.domain) or bool(kind.words & self.named)

    @property
    def is_setting(self) -> bool:
        return bool(self.first.attributes.get("entity_category"))

    @property
    def looks_like_setting(self) -> bool:
        clues = SETTINGS & self.named
        if self.domain == "light" and self.kind and self.kind.words & self.named:
            clues -= {"led"}
        return self.is_setting or (self.domain in ("switch", "light") and bool(clues))

    @property
    def is_placed(self) -> bool:
        return bool(self.first.area or self.described & _PLACES)


def name_of(entity: Entity) -> str:
    return " ".join((entity.name or entity.entity_id.partition(".")[2].replace("_", " ")).split())


def find_things(entities: Iterable[Entity]) -> list[Thing]:
    """All that can be acted on, in a fixed order."""
    groups: list[list[Entity]] = []
    by_clue: dict[tuple[str, object], list[list[Entity]]] = {}
    for entity in sorted(entities, key=lambda e: (e.area is None, e.name == e.device, e.entity_id)):
        if entity.domain in _READ_ONLY:
            continue
        clues = [(entity.domain, clue) for clue in (_name_words(entity), entity.device) if clue]
        twins = {id(g): g for clue in clues for g in by_clue.get(clue, ()) if _same_device(g[0], entity)}
        if len(twins) == 1:
            twins.popitem()[1].append(entity)
            continue
        groups.append([entity])
        for clue in clues:
            by_clue.setdefault(clue, []).append(groups[-1])
    return [Thing(tuple(group)) for group in groups]


def _name_words(entity: Entity) -> frozenset[str]:
    # Each integration that finds a television adds the word in its own way, or not at all.
    return words(name_of(entity)) - ({"tv"} if entity.domain == "media_player" else set())


def _same_device(one: Entity, other: Entity) -> bool:
    if other.area not in (None, one.area):
        return False
    one_device = bool(one.device) and one.device == other.device
    if words(name_of(one)) == words(name_of(other)):
        return one_device or one.area == other.area
    if one.domain != "media_player":
        return False
    by_model = _name_words(one) == _name_words(other) and any(c.isdigit() for c in name_of(one))
    return by_model or (one_device and other.name == other.device and "zone" not in words(one.name))
