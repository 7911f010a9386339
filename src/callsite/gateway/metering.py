"""Counting what a call costs that is passed on unread. Only embeddings and text completions can be priced."""

import contextlib
import re
import time
from collections.abc import AsyncIterator
from functools import lru_cache

from aiohttp import web

from callsite.core.chat import Reply, Request, Usage
from callsite.core.errors import CallFailed
from callsite.core.model import Model
from callsite.core.record import CallRecord
from callsite.core.text import shorten
from callsite.gateway.state import Gateway
from callsite.models.budget import CHAT_PRICE, EMBEDDING_PRICE
from callsite.models.failures import may_be_billed
from callsite.models.forecast import Forecast
from callsite.models.pricing import Pricing
from callsite.routing.own import Own
from callsite.traffic.sites import EMBEDDINGS, UNREAD
from callsite.wire.base import ClientRequest
from callsite.wire.codec import token_count

_INPUT = re.compile(rb'"(?:prompt_tokens|prompt_eval_count|promptTokenCount)": ?(\d{1,12})')
_OUTPUT = re.compile(rb'"(?:completion_tokens|eval_count)": ?(\d{1,12})')
_END_BYTES = 1024
"""A reply's token counts stand this near its start or its end."""


class Meter:
    def __init__(self, gateway: Gateway, client: ClientRequest, request: web.Request, own: Own) -> None:
        self._gateway, self._client, self._target = gateway, client, own.target
        path = request.path.lower()
        self._calls_model = request.method == "POST" and bool(client.model) and "tokens" not in path
        self._embeds = self._calls_model and "embed" in path
        self._completes = self._calls_model and path.endswith(("/completions", "/generate"))
        self._site = EMBEDDINGS if self._embeds else UNREAD
        self._started, self._first, self._last = time.time(), b"", b""
        self._usage: Usage | None = None
        self._cost: float | None = None
        self._answered = False

    def read(self, chunk: bytes) -> None:
        self._first = self._first or chunk[:_END_BYTES]
        self._last = (self._last + chunk[-_END_BYTES:])[-_END_BYTES:]

    def count(self) -> None:
        """The reply is whole. A call to a model is part of the bill."""
        self._answered = True
        if not self._calls_model:
            return
        target, gateway, seconds = self._target, self._gateway, time.time() - self._started
        ends = self._first + self._last
        if (self._embeds or self._completes) and (read := _INPUT.findall(ends)):
            written = _OUTPUT.findall(ends) or [0]
            self._usage = Usage(input_tokens=int(read[-1]), output_tokens=int(written[-1]))
        self._cost = target.endpoint.pricing.cost(self._usage, seconds) if target.as_asked else None
        record = CallRecord(
            time=self._started,
            request=Request(messages=[]),
            reply=Reply(usage=self._usage),
            site=self._site,
            found_by="path",
            model=target.name if target.as_asked else shorten(self._client.model, 100),
            cost=self._cost,
        )
        gateway.metrics.observe(self._site, record, seconds, gateway.router.table.config.models)
        gateway.traffic.observe(record)

    @contextlib.asynccontextmanager
    async def budgeted(self) -> AsyncIterator[None]:
        """Holds what the call may cost, and then charges it."""
        budget, forecast = self._target.endpoint.budget, self._forecast()
        hold = await budget.reserve(forecast) if forecast else 0.0
        billed = True
        try:
            yield
        except CallFailed as failure:
            billed = may_be_billed(failure, time.time() - self._started)
            raise
        finally:
            if forecast:
                budget.release(forecast, hold, self._charge(forecast) if billed else 0.0)
            else:
                budget.charge(self._cost or 0.0)

    def _forecast(self) -> Forecast | None:
        """None where no cap covers the call."""
        endpoint, client = self._target.endpoint, self._client
        if endpoint.budget.cap is None or not (self._embeds or self._completes):
            return None
        # A name that no server lists is sent to that of another model, whose price is not its own.
        pricing, like = endpoint.pricing, endpoint.model
        if not self._target.as_asked:
            spec = f"{like.provider}:{shorten(client.model, 100)}"
            pricing = _pricing_at(spec, tuple(like.replicas), like.local)
        pricing = endpoint.budget.counted_at(pricing, EMBEDDING_PRICE if self._embeds else CHAT_PRICE)
        if not endpoint.budget.covers(pricing):
            return None
        limit = 0 if self._embeds else token_count(client.body, "max_tokens") or None
        history = endpoint.budget.history((client.model[:100], self._site))
        return Forecast(pricing, history, client.size // 3, limit)

    def _charge(self, forecast: Forecast) -> float:
        if self._usage is None:
            return forecast.likely if self._answered else forecast.lost(0)
        if self._cost is None:
            return forecast.unpriced(self._usage)
        forecast.learn(self._usage.output_tokens, self._cost)
        return self._cost


@lru_cache(maxsize=64)  # Searching the price list costs more than relaying a call.
def _pricing_at(spec: str, replicas: tuple[str, ...], local: bool | None) -> Pricing:
    return Pricing(Model(name=spec, model=spec, base_url=replicas, local=local))
