"""Home Assistant's registries, kept current by a thread, for code that cannot await them."""

import asyncio
import threading
from functools import cache

from callsite.extension import CallsiteError
from callsite.packs.home.hass.client import HomeAssistant
from callsite.packs.home.hass.hub import UnreachableError
from callsite.packs.home.hass.reconnecting import REFUSED_SECONDS, RETRY_SECONDS
from callsite.packs.home.hass.registry import Registry

_FIRST_SECONDS = 10


class _Follower:
    def __init__(self, url: str, token: str) -> None:
        self.hub, self._tried = HomeAssistant(url, token), threading.Event()
        self.problem: str | None = f"{self.hub.url} has not answered yet. Check that it is running."
        threading.Thread(target=asyncio.run, args=[self._follow()], daemon=True).start()
        self._tried.wait(_FIRST_SECONDS)

    async def _follow(self) -> None:
        while True:
            try:
                async with self.hub:
                    self.problem = None
                    self._tried.set()
                    await asyncio.Future()
            except CallsiteError as error:
                self.problem = str(error)
                self._tried.set()
                await asyncio.sleep(
                    RETRY_SECONDS[-1] if isinstance(error, UnreachableError) else REFUSED_SECONDS
                )


_follower = cache(_Follower)


def current_registry(url: str, token: str) -> Registry:
    """Only the first call waits. It raises until they have been read, and in an outage gives the last."""
    follower = _follower(url, token)
    if follower.problem:
        raise CallsiteError(follower.problem)
    return follower.hub.registry
