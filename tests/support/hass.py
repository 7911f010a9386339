"""The registries of a Home Assistant, over its WebSocket on loopback."""

import asyncio
import threading

import pytest
from aiohttp import web

TOKEN = "a-token-for-tests"


class Registries:
    def __init__(self):
        self._entries, self._listeners = {}, []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self.url = self._wait(self._start())

    def put(self, entity_id, name, area=None, *, hidden=False, exposed=True):
        self._entries[entity_id] = {
            "original_name": name,
            "aliases": [None],
            "area_id": area,
            "hidden_by": "user" if hidden else None,
            "options": {"conversation": {"should_expose": exposed}},
        }
        for link, number in self._listeners:
            if not link.closed:
                self._wait(link.send_json({"id": number, "type": "event", "event": {"data": {}}}))

    def stop(self):
        self._wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        app = web.Application()
        app.router.add_get("/api/websocket", self._talk)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _talk(self, request):
        link = web.WebSocketResponse()
        await link.prepare(request)
        await link.send_json({"type": "auth_required"})
        known = (await link.receive_json())["access_token"] == TOKEN
        await link.send_json({"type": "auth_ok" if known else "auth_invalid"})
        async for message in link:
            asked = message.json()
            if asked.get("event_type") == "entity_registry_updated":
                self._listeners.append((link, asked["id"]))
            result = self._results()[asked["type"]]
            await link.send_json({"id": asked["id"], "type": "result", "success": True, "result": result})
        return link

    def _results(self):
        entries = dict(self._entries)
        areas = {entry["area_id"] for entry in entries.values()} - {None}
        return {
            "subscribe_events": None,
            "get_config": {"time_zone": "UTC"},
            "get_states": [{"entity_id": each, "state": "off", "attributes": {}} for each in entries],
            "config/entity_registry/get_entries": entries,
            "config/device_registry/list": [],
            "config/area_registry/list": [{"area_id": each, "name": each} for each in areas],
            "config/floor_registry/list": [],
            "homeassistant/expose_entity/list": {"exposed_entities": {}},
            "homeassistant/expose_new_entities/get": {"expose_new": True},
        }


@pytest.fixture
def registries(monkeypatch):
    monkeypatch.setenv("HA_TOKEN", TOKEN)
    yield (server := Registries())
    server.stop()
