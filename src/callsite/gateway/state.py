"""What all of a gateway's requests share."""

import asyncio
import contextlib
import logging
import os
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from prometheus_client.core import Metric

from callsite.gateway.audits import Audits
from callsite.gateway.headers import client_headers, common_headers, is_plain, stated_patience, without_key
from callsite.gateway.hub import Hub
from callsite.gateway.metrics import Metrics, merged
from callsite.gateway.shared import UNREACHABLE, SharedState
from callsite.gateway.table import GatewayTable, KnownChanges
from callsite.models.call import Credentials
from callsite.models.endpoint import GATEWAY
from callsite.routing.own import Own
from callsite.routing.proxied import Forwarded
from callsite.routing.router import Router
from callsite.routing.turns import TurnMemory
from callsite.server.access import Access, client_key
from callsite.traffic.tracker import Tracker
from callsite.wire.base import Wire
from callsite.wire.errors import HttpError

log = logging.getLogger(__name__)

REPORT_S = 0.5


class _InFlight:
    """A class, since a generator's context costs each call more."""

    def __init__(self, deadlines: set[asyncio.Timeout]) -> None:
        self._deadlines, self._deadline = deadlines, asyncio.timeout(None)

    async def __aenter__(self) -> None:
        self._deadlines.add(await self._deadline.__aenter__())

    async def __aexit__(self, *raised: Any) -> None:
        self._deadlines.remove(self._deadline)
        await self._deadline.__aexit__(*raised)


class Gateway:
    traffic: Tracker
    """Set once the event loop runs."""

    def __init__(self, config_path: Path, host: str, key: str | None, hub: Hub | None, workers: int) -> None:
        policy = replace(GATEWAY, workers=workers)
        self.router = Router(partial(GatewayTable, changes=KnownChanges()), policy, config_path)
        self.settings = self.router.table.config.gateway
        self.access = Access(host, key, self.settings.allowed_origins)
        self.audits = Audits(self.router)
        self.metrics = Metrics(self.audits)
        self.shared, self._hub = SharedState(config_path.parent, self.settings.state, hub), hub
        self.turns, self.replies = TurnMemory(), self.shared.replies
        self.via = f"1.1 callsite-{secrets.token_hex(4)}"
        """Sent upstream, so that a base_url which leads back here is an error and not an endless loop."""
        self.deadlines: set[asyncio.Timeout] = set()
        """One for each request in flight."""
        self.draining = False
        self._reported: dict[str, tuple[str, str]] | None = None

    async def watch_routes(self) -> None:
        while True:
            self.report_routes()
            await asyncio.sleep(REPORT_S)

    def report_routes(self) -> None:
        """Tells the log, and through the store `sites` and `check`, of each route that is not followed."""
        table, before = self.router.table, self._reported or {}
        self.traffic.note_sites(table.sites)
        now = {site: (table.digests[site], why) for site, why in table.watch.problems().items()}
        for site, (digest, why) in now.items():
            if site not in before or before[site][0] != digest:
                log.warning('The route of "%s" is not being followed. %s', site, why)
        for site in before.keys() - now.keys():
            if before[site][0] == table.digests.get(site):
                log.info('The route of "%s" is being followed again.', site)
        if now != self._reported:
            self._reported = now
            self.traffic.note_unfollowed(now)

    async def all_metrics(self) -> list[Metric]:
        """With those of its fellow workers."""
        own = self._own_metrics()
        if self._hub is not None:
            with contextlib.suppress(*UNREACHABLE):
                return merged(own, await asyncio.to_thread(self._hub.exchange_metrics, os.getpid(), own))
        return own

    def _own_metrics(self) -> list[Metric]:
        table = self.router.table
        unfollowed = table.watch.problems() | table.withdrawn
        return self.metrics.collect(
            in_flight=len(self.deadlines),
            spent=self.router.budget.spent,
            routes_ok=self.router.problem is None and not unfollowed,
            followed={site: site not in unfollowed for site in table.digests},
            up={name: not endpoint.failing for name, endpoint in table.endpoints.items()},
            state_up=self.shared.redis.is_up if self.shared.redis else None,
        )

    async def keep_sharing_metrics(self) -> None:
        while self._hub is not None:
            with contextlib.suppress(*UNREACHABLE):
                await asyncio.to_thread(self._hub.note_metrics, os.getpid(), self._own_metrics())
            await asyncio.sleep(REPORT_S)

    async def keep_noting_spend(self) -> None:
        while self.shared.redis and self.router.budget.cap is not None:
            await self.note_spend()
            await asyncio.sleep(REPORT_S)

    async def note_spend(self) -> float:
        """Writes this process's spend on its own machine, for a restart while Redis is down.

        Returns that of the machine's other processes.
        """
        if self.shared.redis and self.router.budget.cap is not None:
            with contextlib.suppress(*UNREACHABLE):
                day, charged = self.router.budget.charged
                others, _, _ = await asyncio.to_thread(self.shared.spend_here.exchange, day, charged, 0.0)
                return others
        return 0.0

    def forwarded(
        self, request: web.Request, wire: Wire, own: Own | None, raw: bytes | None = None
    ) -> Forwarded:
        if self.via in (via := ",".join(request.headers.getall("Via", ()))):
            fix = "Give it the address of the model's own server."
            raise HttpError(508, "loop", f"A model's base_url leads back to this gateway. {fix}", final=True)
        # With a key of the gateway's own, that is the one which clients send.
        key = "" if self.access.has_key else client_key(request)
        keys, headers = client_headers(request)
        credentials = None
        if key and is_plain(key):
            accounts = headers.keys() & map(str.lower, wire.account_headers)
            credentials = Credentials(key, {name: headers[name] for name in accounts}, keys)
        return Forwarded(
            via=f"{via}, {self.via}" if via and is_plain(via) else self.via,
            headers={name: headers[name] for name in headers.keys() & common_headers(wire)},
            credentials=credentials,
            home=own and own.home,
            home_headers=headers,
            lends=not (own and own.target.as_asked) or own.target.is_reference,
            raw=raw,
            url=without_key(request),
            patience_s=stated_patience(headers),
        )

    def in_flight(self) -> _InFlight:
        """A context that raises TimeoutError if the gateway shuts down meanwhile."""
        return _InFlight(self.deadlines)

    async def drain(self) -> None:
        """Lets the requests in flight finish, for a while, and then ends the rest with an error."""
        self.draining = True
        loop = asyncio.get_running_loop()
        end = loop.time() + self.settings.drain_seconds
        while self.deadlines and loop.time() < end:
            await asyncio.sleep(0.02)
        self.end_requests()

    def end_requests(self) -> None:
        for deadline in self.deadlines:
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time())
