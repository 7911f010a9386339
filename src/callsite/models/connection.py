"""HTTP to one server: its key, its connections, and what its failures mean."""

import os
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from callsite.core.chat import Json, Outcome
from callsite.core.errors import CallFailed
from callsite.core.headers import expand_headers, header_variables
from callsite.core.text import shorten
from callsite.models.failures import Broken, BrokeOff, Malformed, Rejected, Unreachable, classify
from callsite.models.location import is_private
from callsite.models.privacy import url_secrets, without_keys
from callsite.wire.codec import loads

MAX_REPLY_BYTES = 32 * 2**20
MAX_STREAM_BYTES = 128 * 2**20  # A stream spends a few hundred bytes on each token.
_CONNECTING = aiohttp.ClientTimeout(total=None, sock_connect=10)


class Response:
    """A server's response, with the key and header values taken out of every error: some quote them."""

    def __init__(self, raw: aiohttp.ClientResponse, protocol: str, secrets: Iterable[str]) -> None:
        self.raw, self._protocol, self._secrets = raw, protocol, secrets

    async def chunk(self, *, streamed: bool = True, limited: bool = True) -> bytes:
        """The bytes that have arrived, or none at the end. They count to the limit as they are unpacked."""
        try:
            chunk = await self.raw.content.readany()
        except aiohttp.ClientError as error:
            failure = _network_failure(self.raw.url, error)
            raise (BrokeOff(str(failure), retry=True) if self.raw.ok else failure) from error
        most = MAX_STREAM_BYTES if streamed else MAX_REPLY_BYTES
        if limited and self.raw.content.total_bytes > most:
            fix = "Set or lower max_tokens, and check base_url."
            raise CallFailed(f"The reply is over {most >> 20} MB. {fix}", Outcome.PROTOCOL)
        return chunk

    async def read(self, *, streamed: bool = False) -> bytes:
        chunks = []
        while chunk := await self.chunk(streamed=streamed):
            chunks.append(chunk)
        return b"".join(chunks)

    async def read_object(self) -> tuple[bytes, Json]:
        data = await self.read()
        try:
            parsed = loads(data)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise self.malformed(data)
        if parsed.get("error"):
            raise self.rejection(data)
        return data, parsed

    def rejection(self, data: bytes) -> Rejected:
        try:
            said = loads(data)
        except ValueError:
            said = data.decode(errors="replace") or self.raw.reason
        failure = classify(self.raw.status, self._redacted(said), self.raw.headers)
        failure.protocol = self._protocol
        return failure

    def malformed(self, data: bytes) -> CallFailed:
        text = shorten(self._redacted(data.decode(errors="replace")))
        failure = Malformed(
            f"The reply is not in the {self._protocol} format: {text} Check the provider and base_url.",
            Outcome.PROTOCOL,
        )
        failure.is_json = data.lstrip().startswith(b"{")
        return failure

    def _redacted(self, said: Any) -> Any:
        return without_keys(said, [*self._secrets, *url_secrets(self.raw.url)])


class Connection:
    def __init__(self, key_variable: str | None, headers: Mapping[str, str]) -> None:
        self._key_variable, self._configured = key_variable, headers
        self._session: aiohttp.ClientSession | None = None
        self.refused_keys: set[int] = set()
        """Hashes of clients' keys that the server turned down, in whose place ours is sent."""

    @cached_property
    def key(self) -> str:
        """Raises `CallFailed` until its variable is set."""
        name = self._key_variable
        key = os.environ.get(name, "").strip() if name else ""
        if name and not key:
            raise CallFailed(f"The variable {name} is not set. Put the API key in it.", fatal=True)
        if not (key.isascii() and key.isprintable()):
            raise CallFailed(
                f"The variable {name} holds characters that no key has. Set it again.", fatal=True
            )
        return key

    @cached_property
    def _headers(self) -> dict[str, str]:
        return expand_headers(self._configured)

    @cached_property
    def _secrets(self) -> list[str]:
        """A server may quote a whole value, or only the token in it."""
        values = [*self._headers.values()]
        tokens = [value.rpartition(" ")[2] for value in values]
        return [*values, *tokens, *(os.environ[name].strip() for name in header_variables(self._configured))]

    async def request(
        self,
        method: str,
        url: URL,
        data: bytes,
        headers: Mapping[str, str],
        protocol: str,
        key: str,
        good: Container[int] = (200,),
    ) -> Response:
        """The body is unread, and the caller must release it. A status that is not good raises `Rejected`."""
        if self._headers:
            own = {name.lower() for name in self._headers}
            headers = {
                name: text for name, text in headers.items() if name.lower() not in own
            } | self._headers
        if self._session is None:
            host = url.host or ""
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"Content-Type": "application/json"},
                timeout=_CONNECTING,
                # Looked up once: aiohttp's trust_env would do it, in a thread, on every call.
                proxy=None if is_private(host) or proxy_bypass(host) else getproxies().get(url.scheme),
            )
        try:
            raw = await self._session.request(
                method, url, data=data or None, headers=headers, allow_redirects=False
            )
        except aiohttp.ClientError as error:
            raise _network_failure(url, error) from error
        response = Response(raw, protocol, (key, *self._secrets))
        if raw.status not in good:
            async with raw:
                raise response.rejection(await response.read())
        return response

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None


def _network_failure(url: URL, error: Exception) -> CallFailed:
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        cause = getattr(error, "os_error", "timed out")
        return Unreachable(f"Cannot reach {url.origin()}: {cause}. Start it, or fix base_url.", retry=True)
    return Broken(f"The connection to {url.origin()} broke ({type(error).__name__}).", retry=True)
