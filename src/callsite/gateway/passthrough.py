"""Calls that are passed on unread: embeddings, files, audio, and any path that is not a chat."""

import contextlib
import re
from collections.abc import Mapping

from aiohttp import web
from yarl import URL

from callsite.core.errors import CallFailed
from callsite.core.text import shorten
from callsite.gateway.headers import end_to_end, without_key
from callsite.gateway.metering import Meter
from callsite.gateway.state import Gateway
from callsite.models.failures import Rejected
from callsite.models.privacy import url_secrets
from callsite.server.errors import http_error
from callsite.server.requests import bad_request, read_body
from callsite.wire.base import ClientRequest, Wire
from callsite.wire.codec import dumps, loads
from callsite.wire.errors import HttpError
from callsite.wire.registry import WIRES, wire_of_client

_API_PATH = re.compile(r"/(v\d\w*|api|openai|upload|download)/")
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)[/:]")
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]{1,200})\r\n')


async def unknown_path(gateway: Gateway, request: web.Request) -> web.StreamResponse:
    # Where a key was put says whose it is, and so which provider may have it.
    owners = [each for each in WIRES if _holds_key(request, each)]
    wire = wire_of_client(request.path, request.headers, owners or WIRES)
    # What a browser asks for by itself is not a client's call.
    if not (_API_PATH.match(request.path) or "Authorization" in request.headers):
        raise _not_served(request, "It is not a path of any provider's API.")
    return await passthrough(gateway, wire, request)


async def passthrough(gateway: Gateway, wire: Wire, request: web.Request) -> web.StreamResponse:
    raw, body = await read_body(request), {}
    if not request.content_type.startswith("multipart/"):
        with contextlib.suppress(ValueError):
            body = parsed if isinstance(parsed := loads(raw), dict) else {}
    client = ClientRequest(wire, body, _model_name(request, body, raw), False, len(raw))
    if wire.history and body:
        sent = wire.history.forwardable((await wire.history.expand(client, gateway.replies)).body)
        raw = raw if sent == body else dumps(sent)
    return await _forward(gateway, client, request, raw)


async def stored(gateway: Gateway, wire: Wire, request: web.Request) -> web.StreamResponse:
    """Reads or deletes a stored reply. One that the gateway does not have may be an upstream's."""
    assert wire.history is not None
    parameters = {**request.query, **request.match_info}
    body, also_at = await wire.history.answer(request.method, request.path, parameters, gateway.replies)
    client = ClientRequest(wire, {}, "", False, 0)
    if body is None:
        return await _forward(gateway, client, request, b"")
    if also_at and (own := gateway.router.table.own.named(also_at)):
        proxied = gateway.forwarded(request, wire, own).to(own.target, client)
        try:
            async with own.target.endpoint.forward(request.method, without_key(request), b"", proxied):
                pass
        except CallFailed as failure:
            raise http_error(failure) from None
    return web.Response(body=dumps(body), content_type="application/json")


def _holds_key(request: web.Request, wire: Wire) -> bool:
    return (wire.key_header or "") in request.headers or (wire.key_parameter or "") in request.query


def _model_name(request: web.Request, body: Mapping[str, object], raw: bytes) -> str:
    if found := _MODEL_IN_PATH.search(request.path):
        return found[1]
    if request.content_type.startswith("multipart/") and (field := _MODEL_IN_FORM.search(raw)):
        return field[1].decode(errors="replace")
    return name if isinstance(name := body.get("model"), str) else ""


async def _forward(
    gateway: Gateway, client: ClientRequest, request: web.Request, raw: bytes
) -> web.StreamResponse:
    if {".", ".."} & set(request.path.split("/")):
        raise bad_request('its path holds "." or ".."')
    if request.headers.get("Upgrade", "").lower() == "websocket":
        raise _not_served(request, "WebSockets are not relayed: give this client its provider's address.")
    if (own := await gateway.router.table.own.for_path(client.wire, client.model)) is None:
        protocol = client.wire.protocol
        raise _not_served(
            request, f"No server in the config speaks the {protocol} protocol. Add a model on one."
        )
    proxied = gateway.forwarded(request, client.wire, own).to(own.target, client)
    kinds = {name: request.headers[name] for name in ("content-type", "accept") if name in request.headers}
    proxied.headers = {**proxied.headers, **kinds}
    response, meter = web.StreamResponse(), Meter(gateway, client, request, own)
    keys = [key for url in own.target.endpoint.model.replicas for key in url_secrets(URL(url))]
    try:
        async with (
            gateway.in_flight(),
            meter.budgeted(),
            own.target.endpoint.forward(request.method, without_key(request), raw, proxied) as (
                reply,
                attempt,
            ),
        ):
            response.set_status(reply.raw.status)
            response.headers.update(end_to_end(reply.raw.headers, keys))
            await response.prepare(request)
            while chunk := await reply.chunk(limited=False):
                meter.read(chunk)
                await response.write(chunk)
                attempt.extend()
            meter.count()
            await response.write_eof()
    except (CallFailed, TimeoutError, ConnectionError) as failure:
        if response.prepared:  # What was sent must not pass for a whole reply.
            if request.transport:
                request.transport.abort()
            return response
        if isinstance(failure, Rejected):
            data = failure.body.encode() if isinstance(failure.body, str) else dumps(failure.body)
            return web.Response(status=failure.status, body=data, headers=end_to_end(failure.headers, keys))
        if isinstance(failure, CallFailed):
            raise http_error(failure) from None
        raise HttpError(503, "shutting_down", "The gateway shut down before the reply came.") from None
    return response


def _not_served(request: web.Request, why: str) -> HttpError:
    return HttpError(404, "not_found", f"{request.method} {shorten(request.path, 80)} is not served. {why}")
