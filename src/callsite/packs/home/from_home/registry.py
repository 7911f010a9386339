"""Reading the entities of a running Home Assistant. Every command here only reads."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from callsite.core.chat import Json
from callsite.core.errors import CallsiteError
from callsite.core.text import shorten
from callsite.packs.home.entity import Entity
from callsite.packs.home.from_home.privacy import IDENTIFYING

_SECONDS = 60
_ADDRESS = 'Give the address that you open Home Assistant at, such as "http://homeassistant.local:8123".'


@dataclass(frozen=True)
class Registry:
    states: list[Json]
    entries: Mapping[str, Json]
    devices: Mapping[str, Json]
    areas: Mapping[str, Json]

    def entities(self) -> Iterator[Entity]:
        """Those that have a state. Many have no registry entry, and disabled ones have no state."""
        for state in self.states:
            entry = self.entries.get(state["entity_id"]) or {}
            # The companion app's entities describe a phone and its owner.
            if entry.get("platform") == "mobile_app":
                continue
            device = self.devices.get(entry.get("device_id") or "", {})
            parent = self.devices.get(device.get("parent_device_id") or "", {})
            area_id = entry.get("area_id") or device.get("area_id") or parent.get("area_id")
            attributes = state.get("attributes") or {}
            name = attributes.get("friendly_name") or entry.get("name") or entry.get("original_name")
            yield Entity(
                state["entity_id"],
                None if name is None else str(name),
                self.areas.get(area_id or "", {}).get("name"),
                device.get("name_by_user") or device.get("name"),
                tuple(alias for alias in entry.get("aliases") or () if isinstance(alias, str)),
                {**attributes, "entity_category": entry.get("entity_category")},
            )

    def identifiers(self) -> Iterator[str]:
        """Serial numbers and network names, which may turn up in names."""
        for device in self.devices.values():
            if isinstance(serial := device.get("serial_number"), str):
                yield serial
        for state in self.states:
            sensor = state["entity_id"].startswith("sensor.") and IDENTIFYING.search(state["entity_id"])
            if sensor and state.get("state") not in (None, "unknown", "unavailable"):
                yield state["state"]


def read_registry(url: str, token: str) -> Registry:
    base = _base(url)
    try:
        return asyncio.run(asyncio.wait_for(_read(base, token), _SECONDS))
    except CallsiteError as error:
        problem = str(error)
    except TimeoutError:
        problem = f"no answer within {_SECONDS} seconds. Check that Home Assistant is running."
    except aiohttp.ClientSSLError:
        problem = "no secure connection. Check for http against https, or name your own CA in SSL_CERT_FILE."
    except aiohttp.WSServerHandshakeError as error:
        fix = f"{_ADDRESS} A proxy must pass WebSockets."
        problem = f"no Home Assistant WebSocket here (HTTP {error.status}). {fix}"
    except (aiohttp.ClientError, OSError) as error:
        problem = (
            f"cannot be reached ({getattr(error, 'strerror', None) or type(error).__name__}). {_ADDRESS}"
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        problem = f"its answer broke off, or is not Home Assistant's. {_ADDRESS}"
    raise CallsiteError(f"{base}: {shorten(problem.replace(token, '…'), 400)}")


def _base(url: str) -> str:
    """Without the path, as people paste the address of a dashboard."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc:
        raise CallsiteError(f"That address cannot be used. {_ADDRESS} It takes no user name or password.")
    return f"{parts.scheme}://{parts.netloc}"


async def _refuse_redirect(*_: object) -> None:
    raise CallsiteError(
        "it redirects elsewhere, and the token is sent only where you say. Give the final address."
    )


async def _read(base: str, token: str) -> Registry:
    trace = aiohttp.TraceConfig()
    trace.on_request_redirect.append(_refuse_redirect)
    async with (
        aiohttp.ClientSession(trace_configs=[trace]) as session,
        session.ws_connect(f"{base}/api/websocket", max_msg_size=0) as link,
    ):
        if (await link.receive_json())["type"] != "auth_required":
            raise ValueError("not Home Assistant's greeting")
        await link.send_json({"type": "auth", "access_token": token})
        if (await link.receive_json())["type"] != "auth_ok":
            raise CallsiteError(
                "the token was refused. Make a long-lived access token under Security in your profile."
            )
        sent = 0

        async def ask(command: str, **fields: Any) -> Any:
            nonlocal sent
            sent += 1
            await link.send_json({"id": sent, "type": command, **fields})
            reply = await link.receive_json()
            if not reply["success"]:
                cause = reply["error"]["message"]
                raise CallsiteError(
                    f"{command} failed ({cause}). Enable Home Assistant's config integration."
                )
            return reply["result"]

        states = await ask("get_states")
        # Unlike the registry's list, this has the aliases.
        entries = await ask("config/entity_registry/get_entries", entity_ids=[s["entity_id"] for s in states])
        devices = {device["id"]: device for device in await ask("config/device_registry/list")}
        areas = {area["area_id"]: area for area in await ask("config/area_registry/list")}
        return Registry(states, dict(entries), devices, areas)
