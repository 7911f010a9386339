"""The gateway as an aiohttp application."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from callsite.core.errors import CallsiteError, describe
from callsite.core.text import shorten
from callsite.gateway import otlp, pages, passthrough
from callsite.gateway.audits import Propose
from callsite.gateway.chat import Chat
from callsite.gateway.hub import Hub
from callsite.gateway.state import Gateway
from callsite.server.errors import error_response
from callsite.server.requests import read_object, received
from callsite.traffic.tracker import Tracker
from callsite.wire.base import Listing, Wire
from callsite.wire.errors import HttpError
from callsite.wire.registry import WIRES, wire_of_client

log = logging.getLogger(__name__)

GATEWAY = web.AppKey("gateway", Gateway)

_OPEN_PATHS = ("/", "/health")


def make_app(
    config_path: Path,
    *,
    host: str = "127.0.0.1",
    key: str | None = None,
    record: bool = False,
    propose: Propose | None = None,
    traffic: type[Tracker] = Tracker,
    hub: Hub | None = None,
    workers: int = 1,
) -> web.Application:
    """`host` is where it will listen. With `propose`, it tries candidates and promotes them.

    One of several `workers` has its supervisor's `hub`.
    """
    gateway = Gateway(config_path, host, key, hub, workers)
    app = web.Application(
        middlewares=[_guard],
        client_max_size=int(gateway.settings.max_body_mb * 2**20),
        handler_args={"handler_cancellation": True},  # A client that hangs up cancels its upstream call.
    )
    app[GATEWAY] = gateway

    async def running(_: web.Application) -> AsyncIterator[None]:
        config, budget, shared = gateway.router.table.config, gateway.router.budget, gateway.shared
        gateway.traffic = traffic(config_path.parent, config, record=record, books=hub)
        budget.resume(max(gateway.traffic.spent_before, await gateway.note_spend()))
        if budget.cap is not None:
            await budget.share_with(shared.spend, workers - 1)
        if gateway.traffic.is_audited:
            try:
                await gateway.audits.start(shared.audits, gateway.traffic.count_copy, propose)
            except CallsiteError:
                await gateway.traffic.close()
                shared.close()
                raise
        watchers = (
            gateway.router.watch(),
            gateway.watch_routes(),
            budget.keep_sharing(),
            gateway.keep_noting_spend(),
            gateway.keep_sharing_metrics(),
        )
        watching = [asyncio.create_task(each) for each in watchers]
        yield
        for task in watching:
            task.cancel()
        gateway.report_routes()
        await gateway.audits.close()
        await gateway.traffic.close()
        await gateway.router.close()
        await budget.share()
        await gateway.note_spend()
        shared.close()

    async def drain(_: web.Application) -> None:
        await gateway.drain()

    app.cleanup_ctx.append(running)
    app.on_shutdown.append(drain)
    if gateway.access.origins:
        app.on_response_prepare.append(gateway.access.allow_origin)
    _add_routes(app.router, gateway)
    return app


def _add_routes(router: web.UrlDispatcher, gateway: Gateway) -> None:
    listings: dict[tuple[str, str], dict[Wire, Listing]] = defaultdict(dict)
    for wire in WIRES:
        for path in wire.paths:
            router.add_post(path, partial(_chat, gateway, wire))
        for path in wire.passthrough_paths:
            router.add_post(path, partial(passthrough.passthrough, gateway, wire))
        for method, path in wire.history.routes if wire.history else ():
            router.add_route(method, path, partial(passthrough.stored, gateway, wire))
        for page in wire.listings:
            listings[page.method, page.path][wire] = page
    router.add_routes(
        web.route(method, path, partial(pages.listing, gateway, shared))
        for (method, path), shared in listings.items()
    )
    for path in _OPEN_PATHS:
        router.add_get(path, partial(pages.health, gateway))
    router.add_get("/metrics", partial(pages.metrics, gateway))
    router.add_post(otlp.PATH, partial(otlp.receive, gateway))
    router.add_route("*", "/{path:.+}", partial(passthrough.unknown_path, gateway))


async def _chat(gateway: Gateway, wire: Wire, request: web.Request) -> web.StreamResponse:
    raw, body = await read_object(request)
    client = received(request, wire, raw, body)
    if wire.history:
        client = await wire.history.expand(client, gateway.replies)
    return await Chat(gateway, request, client, raw).serve()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Checks access, and puts every error in the client's own protocol."""
    access = request.app[GATEWAY].access
    try:
        if (preflight := access.admit(request, _OPEN_PATHS)) is not None:
            return preflight
        return await handler(request)
    except HttpError as raised:
        error = raised
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as raised:
        served = ", ".join(wire.paths[0] for wire in WIRES)
        asked = f"{request.method} {shorten(request.path, 80)}"
        error = HttpError(
            raised.status, "not_found", f"{asked} is not served. The gateway takes POST to {served}."
        )
    except Exception as raised:  # noqa: BLE001 - the client must get an error that it can read
        log.error("A request failed with %s.", describe(raised))
        if request.writer.output_size and request.transport:  # A stream must not seem to end well.
            request.transport.abort()
        error = HttpError(
            500, "internal_error", f"The gateway failed ({type(raised).__name__}). See its log."
        )
    return error_response(wire_of_client(request.path, request.headers), error)
