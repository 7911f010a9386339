"""What is kept of an application's request besides its conversation, and how it is read back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from yarl import URL

from callsite.core.chat import Json, Origin, Request
from callsite.core.model import Model
from callsite.wire.base import ClientRequest, Upstream, Wire
from callsite.wire.messages import portable_message
from callsite.wire.registry import WIRES

WIRE_OF: Mapping[str, Wire] = {wire.protocol: wire for wire in reversed(WIRES)}

_NOWHERE = Upstream(Model(name="", model="recorded:"), URL(), official=False)
HELD_UPSTREAM = ("cachedContent", "mcp_servers", "container")
"""The fields that name content or tools which only the provider has."""


def storable(request: Request) -> Request:
    """Without what may hold a credential: hosted tools, and unknown fields that are more than a number."""
    tools = [tool for tool in request.tools or () if isinstance(tool, Mapping) and "function" in tool]
    if (origin := request.origin) is None:
        return replace(request, tools=tools or None)
    wire = WIRE_OF[origin.protocol]
    fields = {
        name: value
        for name, value in origin.fields.items()
        if name in wire.recorded_fields or isinstance(value, int | float)
    }
    # A field that was not read as a setting, such as `user`, does not shape the answer.
    withheld = [name for name in origin.fields if name not in fields and name in request.settings]
    withheld += ["tools"] * (len(tools) < len(request.tools or ()))
    if not withheld and len(fields) == len(origin.fields) and request.tools == (tools or None):
        return request
    origin = replace(origin, fields=fields, withheld=[*origin.withheld, *withheld])
    return replace(request, tools=tools or None, origin=origin)


def is_replayable(request: Request) -> bool:
    """False if its answer drew on hosted tools or stored content, which the recording lacks."""
    withheld = request.origin.withheld if request.origin else ()
    return not any(name == "tools" or name in HELD_UPSTREAM for name in withheld)


def client_of(origin: Origin, tools: Sequence[Json] | None = None) -> ClientRequest:
    """A client's request with these fields, and a stand-in for the conversation."""
    wire = WIRE_OF[origin.protocol]
    asked = Request(messages=[{"role": "user", "content": "-"}], tools=tools)
    body = wire.restore(asked, origin.fields, _NOWHERE)
    body = {k: v for k, v in body.items() if k in origin.fields or k in wire.conversation_fields}
    return ClientRequest(wire, body, origin.model, False, 0)


def read_origin(origin: Origin, tools: Sequence[Json] | None) -> Request:
    """The limit, schema and settings, just as the gateway reads them. Raises `BadRequest`."""
    client = client_of(origin, tools)
    client.check_readable()
    # Another protocol refuses a field that it does not know, whatever its value.
    settings = {**client.request.settings, **dict.fromkeys(origin.withheld)}
    return replace(client.request, messages=(), tools=None, settings=settings, origin=origin)


def is_asked_for(request: Request, model: Model) -> bool:
    """Whether this is the model that the application called."""
    return request.origin is not None and request.origin.model == model.model_id


def for_model(request: Request, model: Model) -> Request:
    """As in the gateway, a recorded conversation's signatures go only to the model that made them."""
    if request.origin is None or is_asked_for(request, model):
        return request
    return replace(request, messages=[portable_message(message) for message in request.messages])
