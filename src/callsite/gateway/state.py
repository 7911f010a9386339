"""What all of a gateway's requests share."""

import asyncio
import secrets
from pathlib import Path

from callsite.gateway.access import Access
from callsite.gateway.budget import Budget
from callsite.gateway.exchange import Traffic
from callsite.gateway.loops import Loops
from callsite.gateway.metrics import Metrics
from callsite.gateway.router import Router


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
