"""One thing in a home that has a state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Entity:
    """A light, a lock, a sensor and so on. Only `entity_id` is always known."""

    entity_id: str
    name: str | None = None
    area: str | None = None
    device: str | None = None
    aliases: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """As Home Assistant names them: `device_class`, `entity_category`, `supported_color_modes` and others."""

    @property
    def domain(self) -> str:
        return self.entity_id.partition(".")[0]
