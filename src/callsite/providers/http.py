"""What the providers that speak JSON over HTTP have in common."""

import json
import os
import re
import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from callsite.core.chat import Json, Outcome, Reply, Request
from callsite.core.model import Model
from callsite.core.text import shorten
from callsite.providers.base import CallFailed, Provider, Rejected
from callsite.providers.failures import OVERFLOW_FIX, classify
from callsite.providers.location import is_private
from callsite.providers.reasoning import split_reasoning
from callsite.providers.tokens import was_cut

MAX_REPLY_BYTES = 32 * 2**20
_MAX_ADAPTATIONS = 8


class Unreachable(CallFailed):
    """Nothing accepted the connection."""


class HttpProvider(Provider):
    """Sends a request, and learns from a 400 which of our own parameters the model does not take."""

    default_url: ClassVar[str]
    default_key_env: ClassVar[str | None] = None
    path: ClassVar[str]
    optional: ClassVar[tuple[str, ...]] = ()
    """The parameters that may be changed or left out when a server refuses them."""

    def __init__(self, model: Model, base_url: str | None) -> None:
        super().__init__(model, base_url)
        self.root = URL(base_url or self.default_url)
        self.at_maker = self.root.host == URL(self.default_url).host
        self.window: int | None = None
        self._changes: dict[str, tuple[str, Any] | None] = {}
        self._adjustments: dict[str, str] = {}
        self._session: aiohttp.ClientSession | None = None
        self._key = ""

    @abstractmethod
    def encode(self, request: Request) -> Json: ...

    @abstractmethod
    def decode(self, body: Json) -> Reply: ...

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def substitute(self, name: str, value: Any, message: str) -> tuple[str, Any] | None:
        """What to send in place of a refused parameter. None leaves it out."""
        return None

    def endpoint(self) -> URL:
        return self.root.with_path(self.root.path.rstrip("/") + self.path).with_query(self.root.query)

    async def complete(self, request: Request) -> Reply:
        for attempt in range(_MAX_ADAPTATIONS + 1):
            body = self.body(request)
            started = time.perf_counter()
            try:
                answer = await self._post(body)
                break
            except Rejected as failure:
                if attempt == _MAX_ADAPTATIONS or not self.adapt(body, failure):
                    raise
        return self._finish(request, answer, time.perf_counter() - started)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    def body(self, request: Request) -> Json:
        body = self.encode(request)
        for name, change in self._changes.items():
            if name in body:
                value = body.pop(name)
                if change is not None:
                    body[change[0]] = change[1] if change[0] == name else value
        return _merge(body, self.model.params)

    def adapt(self, sent: Json, failure: Rejected) -> bool:
        """Changes the parameter that the server refused. False when it named none that is ours to change."""
        if failure.outcome is not Outcome.PROTOCOL:
            return False
        ours = [name for name in self.optional if name in sent and name not in self.model.params]
        message = failure.error["message"]
        named = re.search(rf"\b({'|'.join(ours)})\b", f"{failure.error.get('param')} {message}")
        if not ours or not named:
            return False
        name = named[1]
        change = self.substitute(name, sent[name], message)
        if change == (name, sent[name]):
            return False
        self._changes[name] = change
        if change is None:
            self._adjustments[name] = f"{name} was refused, and left out"
        elif change[0] == name:
            self._adjustments[name] = f"{name} was sent as {json.dumps(change[1])}, as ours was refused"
        else:
            self._adjustments[name] = f"{name} was sent as {change[0]}"
        return True

    def _finish(self, request: Request, body: Json, seconds: float) -> Reply:
        try:
            reply = self.decode(body)
            thought, text = split_reasoning(reply.text)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self._malformed(json.dumps(body)) from error
        reasoning = reply.reasoning or thought
        adjustments = list(self._adjustments.values())
        if self.model.thinking is False and (reasoning or (reply.usage and reply.usage.reasoning_tokens)):
            adjustments.append("thinking could not be turned off")
        seconds = max(seconds - self.loading_time(body), 0.0)
        reply = replace(reply, text=text, reasoning=reasoning, adjustments=adjustments, latency_s=seconds)
        if reply.usage and was_cut(request, reply.usage.input_tokens, self.window):
            cause = f"The server read only {reply.usage.input_tokens:,} tokens of a longer prompt."
            return replace(reply, outcome=Outcome.OVERFLOW, error=f"{cause} {OVERFLOW_FIX}")
        return reply

    def loading_time(self, body: Json) -> float:
        return 0.0

    def api_key(self) -> str:
        # The maker's usual variable is never sent to another host.
        name = self.model.api_key_env or (self.default_key_env if self.at_maker else None)
        key = os.environ.get(name, "").strip() if name else ""
        if name and not key:
            raise CallFailed(f"The variable {name} is not set. Put the API key in it.", fatal=True)
        if not (key.isascii() and key.isprintable()):
            raise CallFailed(
                f"The variable {name} holds characters that no key has. Set it again.", fatal=True
            )
        return key

    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._key = self.api_key()
            host = self.root.host or ""
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                headers={"Content-Type": "application/json", **self.headers(self._key)},
                timeout=aiohttp.ClientTimeout(total=self.model.timeout, sock_connect=10),
                cookie_jar=aiohttp.DummyCookieJar(),
                # Looked up once: aiohttp's trust_env would do it, in a thread, on every call.
                proxy=None if is_private(host) or proxy_bypass(host) else getproxies().get(self.root.scheme),
            )
        return self._session

    async def _post(self, body: Json) -> Json:
        session = self.session()
        data = json.dumps(body).encode()
        try:
            async with session.post(self.endpoint(), data=data, allow_redirects=False) as response:
                text = await self._read(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.network_failure(error) from error
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            parsed = text or response.reason
        if response.status != 200 or (isinstance(parsed, dict) and parsed.get("error")):
            raise classify(response.status, json.loads(self.redact(json.dumps(parsed))), response.headers)
        if not isinstance(parsed, dict):
            raise self._malformed(text)
        return parsed

    async def _read(self, response: aiohttp.ClientResponse) -> str:
        data = bytearray()
        while chunk := await response.content.readany():
            data += chunk
            if len(data) > MAX_REPLY_BYTES:
                raise CallFailed(f"The reply is over {MAX_REPLY_BYTES >> 20} MB.", Outcome.PROTOCOL)
        return data.decode(errors="replace")

    def network_failure(self, error: Exception) -> CallFailed:
        where = self.root.origin()
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            cause = getattr(error, "os_error", "timed out")
            return Unreachable(f"Cannot reach {where}: {cause}. Start it, or mend base_url.", retry=True)
        if isinstance(error, TimeoutError):
            fix = "If the model is that slow, raise its timeout."
            return CallFailed(f"{where} gave no reply in {self.model.timeout:g} s. {fix}", retry=True)
        return CallFailed(f"The connection to {where} broke ({type(error).__name__}).", retry=True)

    def redact(self, text: str) -> str:
        """Some servers quote the key in their errors, which get stored and printed."""
        return text.replace(json.dumps(self._key)[1:-1], "[key]") if len(self._key) >= 8 else text

    def _malformed(self, text: str) -> CallFailed:
        return CallFailed(
            f"The reply is not in the {self.model.provider} format: {shorten(self.redact(text))} "
            "Check the provider and base_url.",
            Outcome.PROTOCOL,
        )


def _merge(body: Json, extra: Any) -> Json:
    for name, value in extra.items():
        both_tables = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = _merge(dict(body[name]), value) if both_tables else value
    return body


def token_count(fields: Any, name: str) -> int:
    """A count that a server may leave out, or send as null."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0
