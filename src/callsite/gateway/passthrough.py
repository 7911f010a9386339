"""Calls that are passed on unread: embeddings, files, audio, and any path that is not a chat."""

import contextlib
import re
import time
from collections.abc import AsyncIterator, Mapping

from aiohttp import web

from callsite.core.chat import Reply, Request, Usage
from callsite.core.errors import CallFailed
from callsite.core.model import Model
from callsite.core.record import CallRecord
from callsite.core.text import shorten
from callsite.gateway.headers import end_to_end, without_key
from callsite.gateway.state import Gateway
from callsite.models.budget import EMBEDDING_PRICE, BudgetExceeded
from callsite.models.failures import Rejected, Unreachable
from callsite.models.forecast import Forecast
from callsite.models.pricing import Pricing
from callsite.routing.own import Own
from callsite.server.errors import http_error
from callsite.server.requests import bad_request, read_body
from callsite.traffic.sites import EMBEDDINGS, UNREAD
from callsite.wire.base import ClientRequest, Wire
from callsite.wire.codec import dumps, loads
from callsite.wire.errors import HttpError
from callsite.wire.registry import WIRES, wire_of_client

_API_PATH = re.compile(r"/(v\d\w*|api|openai|upload|download)/")
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)[/:]")
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]{1,200})\r\n')
_TOKENS = re.compile(rb'"(?:prompt_tokens|prompt_eval_count|promptTokenCount)": ?(\d{1,12})')
_END_BYTES = 1024
"""A reply's token count stands this near its start or its end."""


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
    started, response, ends = time.time(), web.StreamResponse(), [b"", b""]
    try:
        async with (
            gateway.in_flight(),
            _budgeted(client, request, own) as costs,
            own.target.endpoint.forward(request.method, without_key(request), raw, proxied) as (
                reply,
                attempt,
            ),
        ):
            response.set_status(reply.raw.status)
            response.headers.update(end_to_end(reply.raw.headers))
            await response.prepare(request)
            while chunk := await reply.chunk(limited=False):
                ends = [ends[0] or chunk[:_END_BYTES], (ends[1] + chunk[-_END_BYTES:])[-_END_BYTES:]]
                await response.write(chunk)
                attempt.extend()
            costs.append(_count(gateway, client, request, own, started, b"".join(ends)))
            await response.write_eof()
    except (CallFailed, TimeoutError, ConnectionError) as failure:
        if response.prepared:  # What was sent must not pass for a whole reply.
            if request.transport:
                request.transport.abort()
            return response
        if isinstance(failure, Rejected):
            data = failure.body.encode() if isinstance(failure.body, str) else dumps(failure.body)
            return web.Response(status=failure.status, body=data, headers=end_to_end(failure.headers))
        if isinstance(failure, CallFailed):
            raise http_error(failure) from None
        raise HttpError(503, "shutting_down", "The gateway shut down before the reply came.") from None
    return response


@contextlib.asynccontextmanager
async def _budgeted(
    client: ClientRequest, request: web.Request, own: Own
) -> AsyncIterator[list[float | None]]:
    """Holds what embeddings may cost, and charges that unless the real cost is put in the list."""
    endpoint = own.target.endpoint
    budget, forecast, hold = endpoint.budget, None, 0.0
    if _embeds(client, request):
        # A name that no server lists is sent to that of another model, whose price is not its own.
        pricing = endpoint.pricing if own.target.as_asked else _on_same_server(endpoint.model, client.model)
        if budget.covers(pricing := budget.counted_at(pricing, EMBEDDING_PRICE)):
            forecast = Forecast(pricing, budget.history((pricing.name, EMBEDDINGS)), client.size // 3, 0)
            hold = await budget.reserve(forecast)
    costs: list[float | None] = []
    try:
        yield costs
    except (Rejected, Unreachable, BudgetExceeded):
        costs.append(0.0)
        raise
    finally:
        cost = hold if not costs or costs[0] is None else costs[0]
        if forecast:
            forecast.learn(0, cost)
            budget.release(forecast, hold, cost)
        else:
            budget.charge(cost)


def _on_same_server(model: Model, name: str) -> Pricing:
    spec = f"{model.provider}:{shorten(name, 100)}"
    return Pricing(Model(name=spec, model=spec, base_url=model.base_url, local=model.local))


def _calls_model(client: ClientRequest, request: web.Request) -> bool:
    return request.method == "POST" and bool(client.model) and "tokens" not in request.path.lower()


def _embeds(client: ClientRequest, request: web.Request) -> bool:
    return _calls_model(client, request) and "embed" in request.path.lower()


def _count(
    gateway: Gateway, client: ClientRequest, request: web.Request, own: Own, started: float, ends: bytes
) -> float | None:
    """A call to a model is part of the bill. Only that of embeddings can be told from its tokens."""
    if not _calls_model(client, request):
        return None
    embeds, endpoint = _embeds(client, request), own.target.endpoint
    found = _TOKENS.search(ends) if embeds and own.target.as_asked else None
    usage = Usage(input_tokens=int(found[1]), output_tokens=0) if found else None
    seconds = time.time() - started
    cost = endpoint.pricing.cost(usage, seconds) if own.target.as_asked else None
    record = CallRecord(
        time=started,
        request=Request(messages=[]),
        reply=Reply(usage=usage),
        site=EMBEDDINGS if embeds else UNREAD,
        found_by="path",
        model=own.target.name if own.target.as_asked else shorten(client.model, 100),
        cost=cost,
    )
    gateway.metrics.observe(str(record.site), record, seconds, gateway.router.table.config.models)
    gateway.traffic.observe(record)
    return cost


def _not_served(request: web.Request, why: str) -> HttpError:
    return HttpError(404, "not_found", f"{request.method} {shorten(request.path, 80)} is not served. {why}")
