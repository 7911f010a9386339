"""What all of a gateway's requests share."""

import asyncio
import secrets
from dataclasses import replace
from pathlib import Path

from callsite.core.chat import Outcome, Reply, Request
from callsite.gateway.access import Access
from callsite.gateway.budget import Budget, estimate
from callsite.gateway.errors import Refusal
from callsite.gateway.exchange import Traffic
from callsite.gateway.loops import Loops
from callsite.gateway.metrics import Metrics
from callsite.gateway.router import Router
from callsite.providers.base import CallFailed
from callsite.providers.history import portable
from callsite.providers.wire import dumps


class Gateway:
    traffic: Traffic
    """Set once the event loop runs."""

    def __init__(self, config_path: Path, host: str, key: str | None) -> None:
        self.router = Router(config_path)
        self.settings = self.router.table.config.gateway
        self.access = Access(host, key, self.settings.allowed_origins)
        self.budget = Budget(self.settings.daily_budget, lambda: self.traffic.spent_today())
        self.metrics = Metrics()
        self.loops = Loops()
        self.via = f"1.1 callsite-{secrets.token_hex(4)}"
        """Sent upstream, so that a base_url which leads back here is an error and not an endless loop."""
        self.deadlines: set[asyncio.Timeout] = set()
        """One for each request in flight."""
        self.draining = False

    async def ask(self, name: str, request: Request) -> Reply:
        """A call of the gateway's own, within the model's limits and the budget."""
        upstream = self.router.table.plain_target(name).upstream
        replica = upstream.choices()[0]
        held = None
        try:
            if self.budget.covers(upstream):
                amount = estimate(upstream, len(dumps(request.messages)), request.max_tokens)
                await self.budget.hold(amount)
                held = amount
            async with replica.slot() as visit:
                reply = await replica.provider.complete(replace(request, messages=portable(request.messages)))
        except (CallFailed, Refusal) as failure:
            outcome = failure.outcome if isinstance(failure, CallFailed) else Outcome.UNAVAILABLE
            return Reply(outcome=outcome, error=str(failure))
        finally:
            if held is not None:
                self.budget.release(held, 0.0)
        return replace(reply, busy_s=visit.seconds * visit.share) if visit else reply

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
