"""Another program's chat endpoint, whose model calls pass through a gateway in this process."""

import asyncio
import contextlib
import json
import os
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias

import aiohttp
from yarl import URL

from callsite.config.routes import Routes
from callsite.core.errors import CallsiteError
from callsite.core.text import shorten
from callsite.live.meter import Meter
from callsite.live.parts import Fault, SiteCall

Send: TypeAlias = Callable[[str], Awaitable[str]]
Reset: TypeAlias = Callable[[Send], Awaitable[None]]

KEY_VARIABLE = "CALLSITE_ENDPOINT_KEY"
_MOST_BYTES = 1_000_000


def chat_url(given: str) -> URL:
    try:
        url = URL(given.strip())
        usable = url.scheme in ("http", "https") and url.host and url.port and not (url.user or url.password)
    except ValueError:
        usable = False
    if not usable:
        raise CallsiteError(
            f'--endpoint: give an address such as "http://127.0.0.1:8000/chat". A key goes in {KEY_VARIABLE}.'
        )
    return url.with_path("/chat").with_query(url.query) if url.path == "/" else url


class ChatEndpoint:
    """A `System` that takes `{"message"}` and answers `{"response"}`."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: URL,
        meter: Meter | None,
        reset: Reset | None,
    ) -> None:
        self.name = str(url.with_query(None))
        self._session, self._url, self._meter = session, url, meter
        self._reset = reset
        self._unrouted = False

    async def route(self, routes: Routes) -> None:
        if self._meter:
            await self._meter.route(routes)

    async def chat(self, message: str) -> str:
        self._unrouted = True
        return await self._post(message)

    async def take_calls(self) -> list[SiteCall] | None:
        if self._meter is None:
            return None
        calls, asked, self._unrouted = await self._meter.take(), self._unrouted, False
        # Otherwise every routing would get the same result, and look as good as the others.
        if asked and not self._meter.used:
            raise Fault(
                f"No model call has come through the gateway, so no routing was applied. Point {self.name} "
                f"at {self._meter.address}/v1."
            )
        return calls

    async def reset(self) -> None:
        if self._reset:
            try:
                await self._reset(self._post)
            except CallsiteError as error:
                raise Fault(str(error)) from None

    async def _post(self, message: str) -> str:
        """Never sent twice, since the first may have been acted on."""
        try:
            async with self._session.post(
                self._url, json={"message": message}, allow_redirects=False
            ) as reply:
                data = bytearray()
                async for chunk in reply.content.iter_any():
                    data += chunk
                    if len(data) > _MOST_BYTES:
                        raise Fault(f"{self.name} answered with more than {_MOST_BYTES:,} bytes.")
        except TimeoutError:
            raise Fault(f"{self.name} did not answer in time. Raise --timeout if it is slow.") from None
        except (aiohttp.ClientError, OSError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise Fault(f"{self.name} cannot be reached ({cause}). Check that it is running.") from None
        if reply.status != 200:
            fix = (
                f"Put its key in {KEY_VARIABLE}."
                if reply.status in (401, 403)
                else "Check its address and log."
            )
            raise Fault(f"{self.name} answered with HTTP {reply.status}. {fix}")
        body: Any = None
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(data)
        if not isinstance(body, dict) or not isinstance(text := body.get("response"), str):
            start = shorten(data.decode(errors="replace"), 80)
            raise Fault(f'{self.name} did not answer with {{"response": TEXT}}, but with: {start}')
        return text


async def run_command(command: str, timeout: float, _: Send) -> None:
    """A `Reset`, once given its command. It uses threads, as `run_for_broker` needs."""
    process = await asyncio.to_thread(
        subprocess.Popen,
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    try:
        status = await asyncio.to_thread(process.wait, timeout)
    except subprocess.TimeoutExpired:
        raise Fault("The --reset command did not end in time. Raise --timeout if it is slow.") from None
    finally:
        process.kill()
    if status:
        raise Fault(f"The --reset command ended with status {status}, so cases would affect each other.")


@contextlib.asynccontextmanager
async def endpoint(
    url: URL, meter: Meter | None, reset: Reset | None, timeout: float
) -> AsyncIterator[ChatEndpoint]:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key.isascii() or not key.isprintable():
        raise CallsiteError(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {key}", "X-API-Key": key} if key else {},
        timeout=aiohttp.ClientTimeout(total=timeout),
        # A kept connection that the server has closed would fail a case for nothing.
        connector=aiohttp.TCPConnector(force_close=True),
    ) as session:
        yield ChatEndpoint(session, url, meter, reset)
