"""A home: the entities that requests are about."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Self

from callsite.core.errors import CallsiteError, suggest
from callsite.packs.home.entity import Entity
from callsite.packs.home.home_file import read_entities

BUNDLED_HOMES = ("household", "office")


class Home:
    """The entities of one home. It does not change once made."""

    def __init__(self, entities: Iterable[Entity]) -> None:
        self.entities = tuple(entities)
        self._by_id = {entity.entity_id: entity for entity in self.entities}

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads a home file."""
        return cls(read_entities(Path(path)))

    def __contains__(self, entity_id: object) -> bool:
        return isinstance(entity_id, str) and entity_id in self._by_id

    def __getitem__(self, entity_id: str) -> Entity:
        return self._by_id[entity_id]


@cache
def bundled_home(name: str) -> Home:
    if name not in BUNDLED_HOMES:
        raise CallsiteError(f'"{name}" is not one of the pack\'s homes. {suggest(name, BUNDLED_HOMES)}')
    return Home.load(Path(__file__).parent / "data" / "homes" / f"{name}.json")
