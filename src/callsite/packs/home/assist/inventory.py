"""Which of a home's real entities a row of Assist's prompt stands for. A row has no id."""

from collections import defaultdict
from functools import lru_cache

from callsite.packs.home.assist.matching import Known
from callsite.packs.home.assist.prompt import Prompt
from callsite.packs.home.entity import Entity
from callsite.packs.home.hass.exposure import stored_exposure
from callsite.packs.home.hass.registry import Registry


class Inventory:
    def __init__(self, registry: Registry) -> None:
        self._named: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        self._hidden: set[str] = set()
        """Home Assistant lists an entity that was exposed and then hidden like any other."""
        self._unexposed: set[str] = set()
        for state in registry.states:
            entity, entry = registry.entity(state), registry.entries.get(state["entity_id"]) or {}
            for name in {part for each in registry.assist_names(entity) for part in each.split(", ")}:
                self._named[entity.domain, name].append(entity)
            exposed = stored_exposure(entry)
            if exposed is False or entry.get("hidden_by"):
                (self._hidden if exposed else self._unexposed).add(entity.entity_id)

    def withholds(self, row: Entity) -> bool:
        """Whether a row may be a hidden entity, or can only be one that is no longer exposed."""
        ids = {entity.entity_id for entity in self._likeliest(row)}
        return bool(ids & self._hidden) or (bool(ids) and ids <= self._unexposed)

    def withholds_id(self, entity_id: str) -> bool:
        return entity_id in self._hidden or entity_id in self._unexposed

    def facts(self, prompt: Prompt) -> Known:
        """What the home says of the entities in the prompt, and of no other."""
        known = {}
        for row in prompt.entities:
            alike = [each for each in self._likeliest(row) if each.entity_id not in self._unexposed]
            if len(alike) == 1:
                known[row.entity_id] = {
                    "id": alike[0].entity_id,
                    "device_class": alike[0].attributes.get("device_class"),
                    "floor": list(alike[0].floor_names),
                }
        return known

    def _likeliest(self, row: Entity) -> list[Entity]:
        """Those with the most of its names and, of these, any in its area."""
        named = [
            each
            for name in {row.name or "", *row.aliases}
            for each in self._named.get((row.domain, name), ())
        ]
        ranks = {
            each: (named.count(each), (each.area or "").split(", ")[0] == (row.area or "")) for each in named
        }
        return [each for each, rank in ranks.items() if rank == max(ranks.values())]


inventory_of = lru_cache(maxsize=2)(Inventory)
