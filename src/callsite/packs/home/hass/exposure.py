"""Which entities Home Assistant lets an assistant use. The rules are those of its `exposed_entities.py`."""

from collections.abc import Set
from dataclasses import dataclass

from callsite.extension import Json
from callsite.packs.home.hass.link import Link, NotAdministratorError

_ASSIST = "conversation"
_DEFAULT_DOMAINS = (
    *("climate", "cover", "fan", "humidifier", "light", "media_player"),
    *("scene", "switch", "todo", "vacuum", "water_heater"),
)
_DEFAULT_CLASSES = {
    "binary_sensor": ("door", "garage_door", "lock", "motion", "opening", "presence", "window"),
    "sensor": (
        *("aqi", "carbon_monoxide", "carbon_dioxide", "humidity"),
        *("pm10", "pm25", "temperature", "volatile_organic_compounds"),
    ),
}


@dataclass(frozen=True)
class Exposure:
    listed: Set[str] = frozenset()
    """Those with a stored setting that exposes them."""
    exposes_new: bool = False

    def allows(self, state: Json, entry: Json | None) -> bool:
        if not entry:
            # For an entity outside the registry, the API does not tell "not exposed" from "not yet decided".
            return state["entity_id"] in self.listed
        if entry.get("hidden_by"):
            return False
        if (stored := stored_exposure(entry)) is not None:
            return stored
        domain, kind = (
            state["entity_id"].partition(".")[0],
            (state.get("attributes") or {}).get("device_class"),
        )
        usual = domain in _DEFAULT_DOMAINS or kind in _DEFAULT_CLASSES.get(domain, ())
        return self.exposes_new and usual and not entry.get("entity_category")


def stored_exposure(entry: Json) -> bool | None:
    """None until Assist has met the entity, or the owner has chosen."""
    stored = (entry.get("options") or {}).get(_ASSIST, {}).get("should_expose")
    return None if stored is None else bool(stored)


async def fetch_exposure(link: Link) -> Exposure:
    """Only an administrator may ask. For anyone else, the settings in the registry are all that counts."""
    try:
        listed = (await link.ask("homeassistant/expose_entity/list"))["exposed_entities"]
        new = await link.ask("homeassistant/expose_new_entities/get", assistant=_ASSIST)
    except NotAdministratorError:
        return Exposure()
    return Exposure({key for key, to in listed.items() if to.get(_ASSIST)}, bool(new["expose_new"]))
