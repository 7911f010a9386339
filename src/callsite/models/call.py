"""A call to one model, and the record of each attempt at it."""

import asyncio
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any, NamedTuple, Protocol

from yarl import URL

from callsite.core.chat import Adjustment, Outcome, Reply, Request
from callsite.core.errors import CallFailed
from callsite.core.model import MODEL_SETTINGS, Model, SettingsMode
from callsite.models.failures import HungUp, Overdue, TimedOut, may_be_billed
from callsite.wire.base import ClientRequest
from callsite.wire.recorded import is_asked_for
from callsite.wire.relay import StreamRelay
from callsite.wire.writer import Completion


class ResponseStream(Protocol):
    """A client's streamed response."""

    @property
    def started(self) -> bool:
        """Some bytes have gone out, so no other attempt can take over."""

    @property
    def blocked(self) -> bool:
        """A write is waiting for the client to read."""

    async def write(self, data: bytes) -> object:
        """Raises `HungUp`."""


class Credentials(NamedTuple):
    key: str
    headers: Mapping[str, str]
    """Those that name the key's account."""
    as_sent: Mapping[str, str]
    """The headers that the key came in. There are none if it came in the query."""


@dataclass(kw_only=True, slots=True)
class Proxied:
    """What a call has besides its request, when it is made for an HTTP client."""

    client: ClientRequest
    foreign: Sequence[bool] = ()
    """For each assistant turn, whether another model wrote it."""
    is_reference: bool = False
    """This is the model that the client called before there was a gateway."""
    is_variant: bool = False
    """The call's request is a variant's, and not the client's own."""
    settings: SettingsMode | None = "as-sent"
    """How the model was measured. With none, it gets the defaults for what the client did not set."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Sent only to a server of the client's own protocol."""
    credentials: Credentials | None = None
    """Likewise, and only if it needs a key and has none."""
    at_home: bool = False
    """This is the server that the client meant its credentials for, so they come before the config's."""
    as_asked: bool = False
    """This is the model that the client asked for, so nothing of the config or of other calls applies."""
    raw: bytes | None = None
    url: URL | None = None
    """With `raw`: the client's body, and its path and query."""
    via: str | None = None
    patience_s: float = inf
    """After how long the client has said that it gives up."""
    stream: ResponseStream | None = None
    """Where the reply goes while it arrives."""


@dataclass(kw_only=True, slots=True)
class Call:
    request: Request
    kind: Hashable = None
    """Calls of one kind, such as one site's, cost about the same."""
    proxied: Proxied | None = None
    may_retry: bool = True
    optional: bool = False
    """No client waits for it, as for an audit, so it is left out where it could hold up one that does."""
    in_cascade: bool = False
    """Its model takes turns with others on every request, so it must stay in memory beside them."""
    workers_lost: int = 0
    attempts: list["Attempt"] = field(default_factory=list)
    """Filled in by the endpoint, also when the call fails or is cancelled."""

    @property
    def stream(self) -> ResponseStream | None:
        return self.proxied.stream if self.proxied else None

    @property
    def settings_mode(self) -> SettingsMode | None:
        if self.proxied:
            return self.proxied.settings
        return "as-sent" if self.request.origin else "defaults"

    def is_usual(self, model: Model) -> bool:
        """Whether the application called this model before there was a gateway, and still asks it so."""
        is_reference = self.proxied is not None and self.proxied.is_reference
        return self.settings_mode == "as-sent" and (is_reference or is_asked_for(self.request, model))

    def _is_unchanged(self, model: Model) -> bool:
        """The config does not apply to a call that asks a server for this model, nor so to its replay."""
        if self.proxied:
            return self.proxied.as_asked and model.provider != "embedded"
        return self.request.origin is not None and self.request.origin.unchanged_at == model.name

    def imposed(self, model: Model) -> dict[str, Any]:
        """The settings that replace the request's: a variant's, else the config's, else the defaults."""
        mode, given = self.settings_mode, self.request.settings
        names: Sequence[str] = MODEL_SETTINGS if mode == "defaults" else model.fixed
        if self._is_unchanged(model):
            names = ()
        elif mode is None:
            # Models that think refuse a temperature.
            unset = () if given.get("thinking") else [name for name in MODEL_SETTINGS if name not in given]
            names = [name for name in MODEL_SETTINGS if name in names or name in unset]
        return {**{name: getattr(model, name) for name in names}, **self.request.overrides}


class _Timed:
    """A timeout that raises a failure of ours. A class, since a generator's context costs each call more."""

    def __init__(self, clock: asyncio.Timeout, failure: Callable[[], Exception]) -> None:
        self._clock, self._failure = clock, failure

    async def __aenter__(self) -> None:
        await self._clock.__aenter__()

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        try:
            await self._clock.__aexit__(kind, error, traceback)
        except TimeoutError as late:
            error = late
        if isinstance(error, TimeoutError):
            raise self._failure() from None


class Attempt:
    """One try at one replica. The transport notes what happened, and the endpoint adds the cost."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.outcome = Outcome.UNAVAILABLE
        self.completion: Completion | None = None
        self.relay: StreamRelay | None = None
        self.adjustments: list[Adjustment] = []
        self.response_headers: dict[str, str] = {}
        self.truncated: str | None = None
        """The cause and the fix, if the server answered after dropping some of the prompt."""
        self.used_client_key = False
        self.started: float | None = None
        self.billable = False
        """The request went out and was not turned away."""
        self.latency_s: float | None = None
        self.busy_s: float | None = None
        self.concurrency = 1
        self.cost: float | None = 0.0
        """None if it may have been billed, and the amount is not known."""
        self.charged = 0.0
        """What the budget counted: the cost, or else an estimate."""
        self.first_words_at: float | None = None
        """When a stream's answer began, on the monotonic clock."""
        self._clock: asyncio.Timeout | None = None
        self._progressed = False
        self._overdue_s: float | None = None

    def timed(self, stream: ResponseStream | None = None, *, from_now: bool = False) -> _Timed:
        """A context that enforces the model's timeout, from `start` unless `from_now`."""
        self._clock = asyncio.timeout(self.model.timeout if from_now else None)
        return _Timed(self._clock, partial(self._timed_out, stream))

    def _timed_out(self, stream: ResponseStream | None) -> Exception:
        name, seconds = self.model.name, self.model.timeout
        if stream and stream.blocked:
            return HungUp()
        if self._overdue_s is not None:
            return Overdue(f'"{name}" had not begun to answer after {self._overdue_s:.1f} s.')
        fix = "raise its timeout" if self.started else "raise its concurrency"
        return TimedOut(f'"{name}" gave no reply in {seconds:g} s. If it is that slow, {fix}.', retry=True)

    def start(self, *, timed: bool = True) -> None:
        """The request is about to be sent."""
        self.started, self.billable = time.perf_counter(), True
        if timed and self._clock and self._clock.when() is None:
            self.extend()

    def extend(self) -> None:
        """Restarts the timeout, so that a long stream is only timed for its silences."""
        if self._clock and not self._clock.expired():
            self._overdue_s = None
            self._clock.reschedule(asyncio.get_running_loop().time() + self.model.timeout)

    def progress(self) -> None:
        """More of a stream's answer has come."""
        self.first_words_at, self._progressed = self.first_words_at or time.monotonic(), True
        self.extend()

    def take_progress(self) -> bool:
        """Whether any has since this was last asked."""
        progressed, self._progressed = self._progressed, False
        return progressed

    def expire(self, waited_s: float) -> None:
        """Ends it before its timeout, with `Overdue`."""
        if self._clock and not self._clock.expired():
            self._overdue_s = waited_s
            self._clock.reschedule(asyncio.get_running_loop().time())

    def fail(self, failure: CallFailed) -> None:
        begun = self.relay is not None and self.relay.reader.begun
        self.outcome = failure.outcome
        self.latency_s = self.started and time.perf_counter() - self.started
        self.billable = self.billable and (begun or may_be_billed(failure, self.latency_s or 0.0))

    def finish(self, completion: Completion, loading_s: float = 0.0, truncated: str | None = None) -> None:
        self.completion, self.truncated = completion, truncated
        self.outcome = Outcome.OVERFLOW if truncated else completion.reply.outcome
        self.adjustments += completion.reply.adjustments
        self.latency_s = completion.reply.latency_s
        if self.latency_s is None and self.started is not None:
            self.latency_s = max(time.perf_counter() - self.started - loading_s, 0.0)

    @property
    def reply(self) -> Reply:
        """The completion's reply with what was measured, as a trial stores it."""
        assert self.completion is not None
        reply = self.completion.reply
        return replace(
            reply,
            outcome=self.outcome,
            error=self.truncated or reply.error,
            adjustments=self.adjustments,
            latency_s=self.latency_s,
            busy_s=self.busy_s,
            concurrency=self.concurrency,
        )

    @property
    def output_tokens_seen(self) -> int:
        """An estimate, for a server that gave no count."""
        reply = self.completion.reply if self.completion else Reply()
        whole = len(reply.text) + len(reply.reasoning) + sum(len(call.arguments) for call in reply.tool_calls)
        return max(whole, self.relay.characters if self.relay else 0) // 3
