"""The only place where a paid call is made."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import TypeAlias

from yarl import URL

from callsite.core.chat import Outcome, Request
from callsite.core.errors import CallFailed
from callsite.core.model import Model
from callsite.models.budget import Budget
from callsite.models.call import Attempt, Call, Proxied
from callsite.models.connection import Response
from callsite.models.deadlines import LOADING_S
from callsite.models.failures import Broken, Malformed, Overdue, ProviderCrashed, Rejected, WorkerLost
from callsite.models.forecast import Forecast, History
from callsite.models.http import HttpTransport
from callsite.models.load import Load, Visit
from callsite.models.pricing import Pricing
from callsite.models.privacy import without_echo
from callsite.models.registry import concurrency_limit, plugin_class, service_of
from callsite.models.replica import Replica
from callsite.models.transport import PluginTransport, Transport
from callsite.wire.base import Wire

log = logging.getLogger(__name__)

FIRST_BACKOFF_S = 0.5
LONGEST_BACKOFF_S = 8.0

Connect: TypeAlias = Callable[[Model, str | None], Transport]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """All that differs between a run, the gateway and the assistant."""

    most_retries: int | None
    """A cap on the model's own `retries`."""
    longest_wait_s: float
    """A longer `Retry-After` is not waited for."""
    backs_off: bool = True
    """Without it, only a dropped connection or a `Retry-After` is retried."""
    measures: bool = False
    """Keeps timings comparable: it limits concurrency by default, tracks load, and waits out rate limits."""
    times_queue: bool = False
    """The timeout also covers waiting for a slot and loading the model."""
    workers: int = 1
    """How many processes share the clients. Each sees only its part of those that give up on a model."""


RUN = Policy(most_retries=None, longest_wait_s=120.0, measures=True)
GATEWAY = Policy(most_retries=1, longest_wait_s=2.0, backs_off=False, times_queue=True)
"""Client SDKs retry by themselves, and their tries would multiply ours."""
INTERACTIVE = Policy(most_retries=1, longest_wait_s=5.0)
"""A person is waiting."""


class Halted(Exception):
    """The endpoint was halted before this call was sent, or sent again."""


def connect(model: Model, url: str | None) -> Transport:
    if (service := service_of(model)) is None:
        return PluginTransport(plugin_class(model)(model, url))
    if model.provider == "embedded":
        from callsite.models.embedded.transport import EmbeddedTransport

        return EmbeddedTransport(model, service)
    return HttpTransport(model, service, url)


class Endpoint:
    """One model: its replicas, retries, circuit breakers, price and budget."""

    def __init__(
        self,
        model: Model,
        policy: Policy,
        budget: Budget,
        loads: dict[str, Load] | None = None,
        connect: Connect = connect,
    ) -> None:
        """`loads` is shared by the endpoints whose models may be on one server."""
        self.model, self._policy, self.budget = model, policy, budget
        self.pricing = Pricing(model)
        self.identity = (model.model, *model.replicas[:1])
        """Equal for two entries of the config that would accept each other's signatures."""
        self.server = model.server
        limit = concurrency_limit(model, by_default=policy.measures)
        tracked, loads = (
            policy.measures or (model.price and model.price.per_hour),
            {} if loads is None else loads,
        )
        urls: Iterable[str | None] = model.replicas or [None]
        self.replicas = [
            Replica(
                connect(model, url),
                limit,
                loads.setdefault(url or model.provider, Load()) if tracked else None,
                local=self.pricing.may_be_local,
            )
            for url in urls
        ]
        self.concurrency = (limit or 0) * len(self.replicas)
        self._turn = 0
        self._halted = asyncio.Event()
        self._loading: dict[Replica, asyncio.Task[None]] = {}

    @property
    def ready(self) -> bool:
        return any(replica.breaker.ready for replica in self.replicas)

    @property
    def failing(self) -> bool:
        return all(replica.breaker.tripped for replica in self.replicas)

    @property
    def affordable(self) -> bool:
        return self.budget.allows(self.pricing)

    async def call(self, call: Call) -> Attempt:
        """The attempt that got a reply. Raises the last `CallFailed` once trying again cannot help."""
        failed: set[Replica] = set()
        retries = 0
        while True:
            replica = self._choose(failed)
            try:
                return await self._attempt(replica, call)
            except (_Crowded, WorkerLost):
                continue
            except CallFailed as failure:
                sent = call.attempts and call.attempts[-1].started is not None
                if failure.outcome is not Outcome.UNAVAILABLE or (call.stream and call.stream.started):
                    raise
                if isinstance(failure, Overdue):  # There is time for the next model, and no more.
                    raise
                failed.add(replica)
                if any(other not in failed and other.breaker.ready for other in self.replicas):
                    continue
                if (wait := self._retry_wait(call, failure, retries) if sent else None) is None:
                    raise self._final(failure) from None
                await self._pause(wait)
                retries += 1

    def forwards(self, wire: Wire) -> bool:
        transport = self.replicas[0].transport
        return isinstance(transport, HttpTransport) and transport.forwards(wire)

    @contextlib.asynccontextmanager
    async def forward(
        self, method: str, path: URL, body: bytes, proxied: Proxied
    ) -> AsyncIterator[tuple[Response, Attempt]]:
        """Passes on a call that is not a chat, such as for embeddings. Its caller counts it."""
        transport = self._choose(set()).transport
        assert isinstance(transport, HttpTransport)
        if method == "POST" and not self.affordable:
            raise self.budget.exceeded()
        attempt = Attempt(self.model)
        async with attempt.timed(from_now=True):
            response = await transport.forward(method, path, body, proxied, attempt)
            async with response.raw:
                yield response, attempt

    def beside(self, model: Model) -> "Endpoint":
        """Another model on the same server. It uses this one's connections, and so needs no closing."""
        urls: list[str | None] = [*self.model.replicas] or [None]
        transports = dict(zip(urls, (replica.transport for replica in self.replicas), strict=True))

        def shared(model: Model, url: str | None) -> Transport:
            transport = transports[url]
            assert isinstance(transport, HttpTransport)
            return transport.beside(model, url)

        return Endpoint(model, self._policy, self.budget, connect=shared)

    def halt(self) -> None:
        """Lets the calls in flight finish, and sends nothing more."""
        self._halted.set()

    async def close(self) -> None:
        for loading in self._loading.values():
            loading.cancel()
        for replica in self.replicas:
            await replica.transport.close()

    def _choose(self, failed: set[Replica]) -> Replica:
        """The least busy of the healthy replicas. With none healthy, one is tried all the same."""
        if len(self.replicas) == 1:
            return self.replicas[0]
        self._turn = (self._turn + 1) % len(self.replicas)
        rotated = self.replicas[self._turn :] + self.replicas[: self._turn]
        return min(rotated, key=lambda each: (not each.breaker.ready, each in failed, each.claims))

    def _retry_wait(self, call: Call, failure: CallFailed, retries: int) -> float | None:
        policy = self._policy
        most = (
            self.model.retries
            if policy.most_retries is None
            else min(policy.most_retries, self.model.retries)
        )
        if not (failure.retry and call.may_retry and retries < most):
            return None
        if failure.retry_after is not None:
            return failure.retry_after if failure.retry_after <= policy.longest_wait_s else None
        if policy.backs_off:
            return float(min(FIRST_BACKOFF_S * 2**retries, LONGEST_BACKOFF_S) * random.uniform(0.75, 1))
        # Most often an idle connection that the server had just closed.
        return 0.0 if isinstance(failure, Broken) else None

    def _final(self, failure: CallFailed) -> CallFailed:
        if self._policy.measures and (failure.retry_after or 0) > self._policy.longest_wait_s:
            wait = f"It asks for a wait of {failure.retry_after:,.0f} s: run again after that."
            return CallFailed(f"{failure} {wait}", fatal=True)
        return failure

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._halted.wait()

    async def _attempt(self, replica: Replica, call: Call) -> Attempt:
        if self._policy.measures and (wait := replica.paused_until - time.monotonic()) > 0:
            await self._pause(wait)
        if self._halted.is_set():
            raise Halted
        budget, forecast, hold = self.budget, None, 0.0
        if budget.covers(counted_at := budget.counted_at(self.pricing)):
            forecast = self._forecast(call, counted_at)
            hold = await budget.reserve(forecast, optional=call.optional)
        attempt = Attempt(self.model)
        call.attempts.append(attempt)
        try:
            await self._send(replica, call, attempt)
        finally:
            if attempt.billable:
                usage = attempt.completion.reply.usage if attempt.completion else None
                attempt.cost = self.pricing.cost(usage, attempt.busy_s, datetime.now(UTC))
            attempt.charged = self._charge(call, attempt, forecast)
            if forecast:
                budget.release(forecast, hold, attempt.charged)
            else:
                budget.charge(attempt.charged)
        return attempt

    def _forecast(self, call: Call, pricing: Pricing) -> Forecast:
        return Forecast.of(pricing, self._history(call), call.request, self.model)

    def _history(self, call: Call) -> History:
        return self.budget.history((self.model.name, call.kind))

    def _charge(self, call: Call, attempt: Attempt, forecast: Forecast | None) -> float:
        """What counts against the budget."""
        usage = attempt.completion.reply.usage if attempt.completion else None
        if attempt.cost is not None or not (forecast.pricing if forecast else self.pricing).by_token:
            if forecast and attempt.completion:
                forecast.learn(usage.output_tokens if usage else 0, attempt.cost or 0.0)
            elif usage:
                self._history(call).note_answer(usage.output_tokens)
            return attempt.cost or 0.0
        forecast = forecast or self._forecast(call, self.pricing)
        if usage:
            return forecast.unpriced(usage)
        seen, reply = attempt.output_tokens_seen, attempt.completion and attempt.completion.reply
        # An empty reply may be that of a call which goes on in the background.
        shown = reply and seen and (reply.reasoning or not call.request.settings.get("thinking"))
        return forecast.unreported(seen) if shown else forecast.lost(seen)

    async def _send(self, replica: Replica, call: Call, attempt: Attempt) -> None:
        breaker, visit = replica.breaker, None
        probe = breaker.enter()
        if watched := not call.may_retry:  # Another model may yet answer.
            patience = call.proxied.patience_s if call.proxied else inf
            replica.deadlines.watch(attempt, (call.kind, call.stream is not None), patience)
        try:
            async with attempt.timed(call.stream, from_now=self._policy.times_queue):
                visit = await replica.enter()
                try:
                    if self._halted.is_set():
                        raise Halted
                    await replica.transport.send(call, attempt)
                finally:
                    replica.leave(visit)
        except CallFailed as failure:
            attempt.fail(failure)
            if isinstance(failure, Rejected | Malformed | ProviderCrashed):
                failure.args = (without_echo(str(failure), call.request),)
            if self._policy.measures and replica.load and visit and _is_crowded(failure, visit):
                replica.load.one_at_a_time = True
                raise _Crowded from failure
            if attempt.started is not None and _is_servers_fault(failure, attempt):
                self._note_failure(replica, failure, probe=probe)
            raise
        except asyncio.CancelledError:
            if watched and not (call.stream and call.stream.blocked):
                self._note_giving_up(replica, attempt, probe=probe)
            raise
        finally:
            if watched:
                replica.deadlines.forget(attempt)
            if probe:
                breaker.end_probe()
            _note_load(attempt, replica.load, visit)
        if breaker.tripped and not self._policy.measures:
            log.info('"%s" has recovered.', self.model.name)
        breaker.succeeded()

    def _note_giving_up(self, replica: Replica, attempt: Attempt, *, probe: bool) -> None:
        if (waited := replica.deadlines.gave_up(attempt)) is None:
            return
        failure = Overdue(f"Its clients give up on it, after about {waited:.1f} s.")
        self._note_failure(replica, failure, probe=probe, times=self._policy.workers)
        if replica.breaker.tripped and not attempt.first_words_at:
            replica.deadlines.note_patience(attempt, waited)

    async def _load(self, replica: Replica) -> None:
        """A local server stops loading a model when the call for it is dropped, so one call has to wait."""
        request = Request(messages=[{"role": "user", "content": "Hi"}], max_tokens=1)
        try:
            with contextlib.suppress(CallFailed, Halted, TimeoutError):
                async with asyncio.timeout(LOADING_S):
                    await self._attempt(replica, Call(request=request))
                replica.deadlines.note_loaded()
        finally:
            del self._loading[replica]

    def _note_failure(self, replica: Replica, failure: CallFailed, *, probe: bool, times: int = 1) -> None:
        if failure.retry_after and failure.retry_after <= self._policy.longest_wait_s:
            replica.paused_until = max(replica.paused_until, time.monotonic() + failure.retry_after)
        was_tripped = replica.breaker.tripped
        replica.breaker.failed(failure, probe=probe, times=times)
        late = isinstance(failure, Overdue) and replica.breaker.tripped and not self.pricing.by_token
        if late and replica.deadlines.may_be_loading and replica not in self._loading:
            self._loading[replica] = asyncio.create_task(self._load(replica))
        if replica.breaker.tripped and not was_tripped and not self._policy.measures:
            # What cannot be read may still hold an answer.
            cause = "Its replies cannot be read." if isinstance(failure, Malformed) else failure
            log.warning('"%s" is failing, and is skipped where it can be: %s', self.model.name, cause)


class EndpointPool:
    """Endpoints that share a policy and a budget. A model whose settings are unchanged keeps its endpoint."""

    def __init__(self, policy: Policy, budget: Budget) -> None:
        self.budget = budget
        self._policy = policy
        self._loads: dict[str, Load] = {}
        self._endpoints: list[Endpoint] = []

    def get(self, model: Model) -> Endpoint:
        return next((each for each in self._endpoints if each.model == model), None) or self.add(model)

    def add(self, model: Model, connect: Connect = connect, *, shares_load: bool = True) -> Endpoint:
        loads = self._loads if shares_load else None
        self._endpoints.append(Endpoint(model, self._policy, self.budget, loads, connect))
        return self._endpoints[-1]

    async def close(self) -> None:
        for endpoint in self._endpoints:
            await endpoint.close()


class _Crowded(Exception):
    """The call failed because of those beside it, and is sent again alone."""


def _is_crowded(failure: CallFailed, visit: Visit) -> bool:
    return isinstance(failure, Rejected) and failure.crowded and visit.peak > 1


def _is_servers_fault(failure: CallFailed, attempt: Attempt) -> bool:
    """One client's bad request, or its own spent key, says nothing about the next call."""
    if not isinstance(failure, Rejected):
        return failure.outcome in (Outcome.UNAVAILABLE, Outcome.PROTOCOL)
    return failure.outcome is Outcome.UNAVAILABLE and not (attempt.used_client_key and failure.status < 500)


def _note_load(attempt: Attempt, load: Load | None, visit: Visit | None) -> None:
    if load is None or visit is None:
        return
    attempt.concurrency = visit.peak
    attempt.busy_s = (visit.seconds if attempt.latency_s is None else attempt.latency_s) * visit.share
    if load.one_at_a_time:
        attempt.adjustments.append("concurrency was lowered to 1, as parallel calls ran out of context")
