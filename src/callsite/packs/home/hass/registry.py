"""Reading the entities of a running Home Assistant. Every command here only reads."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from callsite.extension import Json
from callsite.packs.home.entity import Entity
from callsite.packs.home.hass.exposure import Exposure, fetch_exposure
from callsite.packs.home.hass.link import Link, base_url
from callsite.packs.home.home import Home


@dataclass(frozen=True, eq=False)
class Registry:
    states: list[Json]
    entries: Mapping[str, Json]
    devices: Mapping[str, Json]
    areas: Mapping[str, Json]
    floors: Mapping[str, Json] = field(default_factory=dict)
    exposure: Exposure = field(default_factory=Exposure)
    language: str | None = None

    def is_exposed(self, state: Json) -> bool:
        return self.exposure.allows(state, self.entries.get(state["entity_id"]))

    def home(self) -> Home:
        return Home(self.entities(filter(self.is_exposed, self.states)), self.language)

    def entities(self, states: Iterable[Json]) -> Iterator[Entity]:
        """Without the companion app's, which describe a phone and its owner. Disabled ones have no state."""
        for state in states:
            if (self.entries.get(state["entity_id"]) or {}).get("platform") != "mobile_app":
                yield self.entity(state)

    def entity(self, state: Json) -> Entity:
        entry, device, parent = self._owners(state["entity_id"])
        area_id = entry.get("area_id") or device.get("area_id") or parent.get("area_id")
        area = self.areas.get(area_id or "", {})
        floor = self.floors.get(area.get("floor_id") or "", {})
        attributes = state.get("attributes") or {}
        name = attributes.get("friendly_name") or entry.get("name") or entry.get("original_name")
        return Entity(
            state["entity_id"],
            None if name is None else str(name),
            area.get("name"),
            _device_name(device),
            _aliases(entry),
            {**attributes, "entity_category": entry.get("entity_category")},
            floor.get("name"),
            _aliases(area),
            _aliases(floor),
        )

    def assist_names(self, entity: Entity) -> set[str]:
        """What Assist's prompt may call it. The rule is `async_get_entity_aliases`, which has changed."""
        entry, device, parent = self._owners(entity.entity_id)
        parts = [entry.get("name") or entry.get("original_name")]
        if entry.get("next_name_part") == "device":
            parts.append(_device_name(device))
            parts.append(_device_name(parent) if device.get("next_name_part") == "parent_device" else None)
        computed = " ".join(filter(None, reversed(parts)))
        nameless = [""] if entry.get("aliases") == [] else []
        return {name.strip() for name in (*entity.names, *([computed] if entry else ()), *nameless)}

    def _owners(self, entity_id: str) -> tuple[Json, Json, Json]:
        """Its registry entry, which many lack, its device, and the device that this is part of."""
        entry = self.entries.get(entity_id) or {}
        device = self.devices.get(entry.get("device_id") or "", {})
        return entry, device, self.devices.get(device.get("parent_device_id") or "", {})


def _device_name(device: Json) -> str | None:
    return device.get("name_by_user") or device.get("name")


def _aliases(entry: Json) -> tuple[str, ...]:
    return tuple(alias for alias in entry.get("aliases") or () if isinstance(alias, str))


async def fetch_registry(link: Link) -> Registry:
    with link.explained():
        states = await link.ask("get_states")
        # Unlike the registry's list, this has the aliases.
        entity_ids = [state["entity_id"] for state in states]
        entries = await link.ask("config/entity_registry/get_entries", entity_ids=entity_ids)
        devices = {device["id"]: device for device in await link.ask("config/device_registry/list")}
        areas = {area["area_id"]: area for area in await link.ask("config/area_registry/list")}
        floors = {floor["floor_id"]: floor for floor in await link.ask("config/floor_registry/list")}
        language = (await link.ask("get_config")).get("language")
        return Registry(states, dict(entries), devices, areas, floors, await fetch_exposure(link), language)


def read_registry(url: str, token: str) -> Registry:
    async def read(base: str) -> Registry:
        async with Link(base, token).open() as link:
            return await fetch_registry(link)

    return asyncio.run(read(base_url(url)))
