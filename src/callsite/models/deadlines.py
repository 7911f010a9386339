"""How long a call waits for one server while another model could still answer it."""

import asyncio
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf
from statistics import median
from time import monotonic

from callsite.models.breaker import Breaker
from callsite.models.call import Attempt

CHECK_S = 0.05
SHORTEST_S = 1.5
FIRST_S = 120.0
"""After one answer. It falls with the square of their number, as a few say little of the slowest."""
LOADING_S = 120.0
IDLE_S = 60.0
"""After this long with no answer, a local server may have unloaded its model."""
LEAST_PATIENCE_S = 0.5
"""A client that leaves sooner was not waiting."""
_TIMES_SLOWEST = 4
_PART_OF_PATIENCE = 0.75
_MOST_STRETCH_S = 30.0
_PATIENCE_KEPT_S = 600.0
_MOST_KINDS = 1000


@dataclass(slots=True)
class _Latency:
    """That of one kind of call."""

    waits: deque[float] = field(default_factory=lambda: deque(maxlen=100))
    """Seconds until each recent answer, or its first words."""
    missed: float = 0.0
    """The deadline that was last missed, if nothing was answered since."""
    stretch: float = 0.0
    patience: float = inf
    """After how long clients give up."""
    patience_until: float = 0.0

    def deadline(self, *, probing: bool) -> float:
        if not self.waits:
            return inf
        usual = max(SHORTEST_S, _TIMES_SLOWEST * max(self.waits), FIRST_S / len(self.waits) ** 2)
        # Each probe waits longer, in case the model is only slower than it was.
        return max(usual, self.stretch, 2 * self.missed if probing else 0.0)

    def before_client_leaves(self, now: float) -> float:
        if now >= self.patience_until:
            return inf
        return min(max([self.patience / 2, *self.waits]), _PART_OF_PATIENCE * self.patience)

    def within(self, patience: float) -> float:
        """A model that is known to answer just in time is waited for."""
        limit = _PART_OF_PATIENCE * patience
        return limit if limit == inf or limit > max(self.waits, default=0) else inf


@dataclass(slots=True)
class _Wait:
    latency: _Latency
    since: float
    may_load: bool
    moved: float
    """When the server last got on with this call, or with one that may be ahead of it."""
    last_chance: float
    """Seconds after which only the next model can still answer this call's client."""


class Deadlines:
    """One timer checks all of a server's calls, and runs only while there are some."""

    def __init__(self, breaker: Breaker, *, local: bool) -> None:
        self._breaker, self._local = breaker, local
        self._answered_at = -inf
        self._latencies: dict[Hashable, _Latency] = {}
        self._waits: dict[Attempt, _Wait] = {}
        self._oldest_answered = inf
        """The start of the oldest call that was answered since the last check."""
        self._checking = False

    @property
    def may_be_loading(self) -> bool:
        return self._local and monotonic() - self._answered_at > IDLE_S

    def note_loaded(self) -> None:
        self._answered_at = monotonic()

    def watch(self, attempt: Attempt, kind: Hashable, patience: float) -> None:
        """It must be followed by `forget`. `patience` is the wait that its own client has stated."""
        if (latency := self._latencies.get(kind)) is None:
            if len(self._latencies) >= _MOST_KINDS:
                del self._latencies[next(iter(self._latencies))]
            latency = self._latencies[kind] = _Latency()
        now = monotonic()
        self._waits[attempt] = _Wait(latency, now, self.may_be_loading, now, latency.within(patience))
        if not self._checking:
            self._checking = True
            asyncio.get_running_loop().call_later(CHECK_S, self._check)

    def forget(self, attempt: Attempt) -> None:
        wait = self._waits.pop(attempt)
        if attempt.completion is None:
            return
        latency, self._answered_at = wait.latency, monotonic()
        latency.waits.append((attempt.first_words_at or self._answered_at) - wait.since)
        if latency.missed and not self._breaker.tripped:
            # One late call among sound ones may have been a long answer. The next such gets more time.
            latency.stretch = min(_TIMES_SLOWEST * latency.missed, _MOST_STRETCH_S)
        latency.missed = 0.0
        self._oldest_answered = min(self._oldest_answered, wait.since)

    def gave_up(self, attempt: Attempt) -> float | None:
        """The call was cancelled. Returns how long its client waited, if that counts against the server."""
        wait = self._waits[attempt]
        waited, waits = monotonic() - wait.since, wait.latency.waits
        if attempt.first_words_at:
            silent = monotonic() - wait.moved > SHORTEST_S and not attempt.take_progress()
            return waited if silent and self._answered_at < wait.moved else None
        if waited < max(LEAST_PATIENCE_S, median(waits or [0])):
            return None
        if waits and waited > 2 * max(waits):
            self.note_patience(attempt, waited)
        return waited if self._answered_at < wait.since else None

    def note_patience(self, attempt: Attempt, seconds: float) -> None:
        latency, now = self._waits[attempt].latency, monotonic()
        latency.patience = min(seconds, latency.patience) if now < latency.patience_until else seconds
        latency.patience_until = now + _PATIENCE_KEPT_S

    def _check(self) -> None:
        now, probing = monotonic(), self._breaker.tripped
        ahead, self._oldest_answered = self._oldest_answered, inf
        for attempt, wait in self._waits.items():
            if attempt.take_progress():
                ahead, wait.moved = min(ahead, wait.since), now
        limits: dict[int, tuple[float, float]] = {}
        for attempt, wait in self._waits.items():
            if attempt.first_words_at:
                continue
            latency = wait.latency
            if id(latency) not in limits:
                limits[id(latency)] = latency.deadline(probing=probing), latency.before_client_leaves(now)
            deadline, last_chance = limits[id(latency)]
            if ahead < wait.since + deadline:  # A server that works through its queue has not hung.
                wait.moved = now
            if now - wait.since > min(last_chance, wait.last_chance):
                attempt.expire(now - wait.since)
            elif now - wait.moved > deadline + LOADING_S * wait.may_load:
                latency.missed = deadline
                attempt.expire(now - wait.since)
        self._checking = bool(self._waits)
        if self._checking:
            asyncio.get_running_loop().call_later(CHECK_S, self._check)
