"""A running Home Assistant, mirrored here and reconnected to whenever it drops."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from urllib.parse import quote
from zoneinfo import ZoneInfo

from callsite.extension import Json
from callsite.packs.home.agents.world import Cancel
from callsite.packs.home.hass.exposure import fetch_exposure
from callsite.packs.home.hass.hub import OWN_AUTOMATION, UnreachableError, Watchers
from callsite.packs.home.hass.link import Link, base_url
from callsite.packs.home.hass.reconnecting import Reconnecting
from callsite.packs.home.hass.registry import Registry, fetch_registry
from callsite.packs.home.home import Home

_log = logging.getLogger(__name__)
_STARTING = ("NOT_RUNNING", "STARTING")
_REGISTRY_EVENTS = tuple(f"{each}_registry_updated" for each in ("entity", "device", "area", "floor"))
# The attributes that say what an entity is, as against what it is doing.
_DESCRIBING = ("friendly_name", "device_class", "entity_id", "supported_features")


class HomeAssistant(Reconnecting):
    """A `Hub`. Enter it with `async with`, which raises HubError if the first connection fails."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self._token = base_url(url), token
        self.peer = f"Home Assistant at {self.url}"
        self.zone = ZoneInfo("UTC")
        self.entrances: Collection[str] = ()
        self._link: Link | None = None
        self.registry = Registry([], {}, {}, {})
        self._states: dict[str, Json] = {}
        self._early: dict[str, Json | None] = {}
        self._home: Home | None = None
        self._watchers = Watchers()
        self._stale = asyncio.Event()

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed.is_set()

    @property
    def states(self) -> Mapping[str, Json]:
        return self._states

    @property
    def home(self) -> Home:
        if self._home is None:
            self._home = replace(self.registry, states=list(self._states.values())).home()
        return self._home

    @property
    def areas(self) -> list[str]:
        return sorted(str(area["name"]) for area in self.registry.areas.values())

    def may_use(self, entity_id: str) -> bool:
        key = self._states.get(entity_id, {}).get("attributes", {}).get("id")
        own = entity_id.startswith("automation.") and str(key).startswith(OWN_AUTOMATION)
        hidden = (self.registry.entries.get(entity_id) or {}).get("hidden_by")
        return entity_id in self.home or (own and not hidden)

    async def refresh(self) -> None:
        link = self._up()
        with link.explained():
            exposure = await fetch_exposure(link)
        if exposure != self.registry.exposure:
            self.registry, self._home = replace(self.registry, exposure=exposure), None

    def watch(self, callback: Callable[[Json], object]) -> Cancel:
        return self._watchers.add(callback)

    async def call(self, action: Json) -> None:
        target = {"target": {"entity_id": action["entity_id"]}} if action.get("entity_id") else {}
        service = {"domain": action["domain"], "service": action["service"]}
        await self._up().ask(
            "call_service", **service, service_data=action.get("service_data") or {}, **target
        )

    async def set_state(self, entity_id: str, state: str, attributes: Json | None = None) -> None:
        if attributes is None:
            attributes = self._states.get(entity_id, {}).get("attributes", {})
        body = {"state": state, "attributes": attributes}
        await self._up().request("POST", f"states/{quote(entity_id, safe='')}", body)
        # The reply can overtake the event. Whatever was sent before this answer has arrived.
        await self._up().ask("get_config")

    async def automation(self, key: str) -> Json:
        return dict(await self._up().request("GET", _automation_path(key)))

    async def save_automation(self, key: str, config: Json) -> None:
        await self._up().request("POST", _automation_path(key), config)

    async def delete_automation(self, key: str) -> None:
        await self._up().request("DELETE", _automation_path(key))

    def _up(self) -> Link:
        if self._link is None or not self.connected:
            raise UnreachableError(f"{self.url}: the connection is down, and is being tried again.")
        return self._link

    async def _hold(self) -> None:
        try:
            async with Link(self.url, self._token).open() as link:
                await self._mirror(link)
                self._now_connected()
                await self._follow(link)
        finally:
            self._link = None

    async def _mirror(self, link: Link) -> None:
        self._early = {}
        await link.listen("state_changed", self._changed)
        for event in _REGISTRY_EVENTS:
            await link.listen(event, lambda _: self._stale.set())
        with link.explained():
            # While it starts, most entities are missing or unavailable.
            if (config := await link.ask("get_config")).get("state") in _STARTING:
                _log.info("Waiting for %s to finish starting.", self.peer)
            while config.get("state") in _STARTING:
                await asyncio.sleep(1)
                config = await link.ask("get_config")
            self.zone = ZoneInfo(config["time_zone"])
        self.registry = await fetch_registry(link)
        # Events that came while the registries were read are no older than the states.
        states = {state["entity_id"]: state for state in self.registry.states} | self._early
        self._states = {entity_id: state for entity_id, state in states.items() if state}
        self._home, self._link = None, link

    async def _follow(self, link: Link) -> None:
        """Reads the registries again after each change to them, until the connection ends."""
        closing = asyncio.create_task(link.closed.wait())
        closing.add_done_callback(lambda _: self._stale.set())
        try:
            while await self._stale.wait() and not link.closed.is_set():
                await asyncio.sleep(0.2)  # Changes come in bursts.
                self._stale.clear()
                self.registry, self._home = await fetch_registry(link), None
        finally:
            closing.cancel()

    def _changed(self, event: Json) -> None:
        entity_id, old, new = event["entity_id"], event.get("old_state"), event.get("new_state")
        if self._link is None:
            self._early[entity_id] = new
            return
        if new:
            self._states[entity_id] = new
        else:
            self._states.pop(entity_id, None)
        if (
            not old
            or not new
            or any(old["attributes"].get(k) != new["attributes"].get(k) for k in _DESCRIBING)
        ):
            self._home = None
        if new and entity_id not in self.registry.entries:
            self._stale.set()
        self._watchers.tell(entity_id, old, new)


def _automation_path(key: str) -> str:
    return f"config/automation/config/{quote(key, safe='')}"
