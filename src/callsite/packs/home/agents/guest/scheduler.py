"""Virtual time for an event loop and its threads.

One thread runs at a time, until it waits. Time moves only when all are waiting, so a run always gives the
same result, and a blocking call holds up exactly what it would hold up in real time.
"""

import _thread
import asyncio
import heapq
import itertools
import math
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

# Real timers fire a little late, and code such as `if now - last > 30` counts on that.
LATENESS = 1e-5
# A monotonic clock is far from zero on a real machine, and code that starts with `last = 0` counts on that.
UPTIME = 1_000_000.0


@dataclass(eq=False)
class _Waiter:
    ready: Callable[[], bool]
    deadline: float
    gate: Any = field(default_factory=_thread.allocate_lock)


class Scheduler:
    def __init__(self, sync: Callable[[], None]) -> None:
        self.now = 0.0
        self.horizon = 0.0
        """How far time may move before the parent has its turn. `sync` gives it that turn."""
        self._sync = sync
        self._waiters: list[_Waiter] = []

    def wait(self, ready: Callable[[], bool], seconds: float | None) -> bool:
        """Blocks this thread until `ready()` or for so long, and returns `ready()`."""
        return self.wait_until(ready, math.inf if seconds is None else self.now + seconds + LATENESS)

    def wait_until(self, ready: Callable[[], bool], deadline: float) -> bool:
        me = self.enrol(ready, deadline)
        self.pass_turn()
        me.gate.acquire()
        return ready()

    def let_others_run(self) -> None:
        if self._waiters:
            self.wait(lambda: True, None)

    def enrol(self, ready: Callable[[], bool], deadline: float = math.inf) -> _Waiter:
        waiter = _Waiter(ready, deadline)
        waiter.gate.acquire()
        self._waiters.append(waiter)
        return waiter

    def withdraw(self, waiter: _Waiter) -> None:
        self._waiters.remove(waiter)

    def pass_turn(self) -> None:
        """Wakes the thread that is next, moving time on until there is one."""
        while True:
            for waiter in self._waiters:
                if waiter.deadline <= self.now or waiter.ready():
                    self._waiters.remove(waiter)
                    waiter.gate.release()
                    return
            soonest = min(waiter.deadline for waiter in self._waiters)
            self.now = min(soonest, self.horizon)
            if soonest > self.horizon:
                self._sync()

    def skip_to(self, then: float) -> bool:
        """Moves time on at once, if no other thread and no message could come between."""
        if then > self.horizon:
            return False
        for waiter in self._waiters:
            if waiter.deadline <= then or waiter.ready():
                return False
        self.now = then
        return True


class Nap:
    """What a task awaits in `asyncio.sleep`. It has as much of a future as a task uses, at a fraction of
    the cost of a future and a timer."""

    __slots__ = ("_asyncio_future_blocking", "_cancelled", "_loop", "context", "wake")

    def __init__(self, loop: "VirtualLoop") -> None:
        self._loop, self._asyncio_future_blocking = loop, True
        self._cancelled: asyncio.CancelledError | None = None
        self.wake: Callable[[Nap], object] | None = None
        """None once it has ended."""

    def __await__(self) -> Any:
        return iter((self,))

    def add_done_callback(self, wake: Callable[["Nap"], object], *, context: Context) -> None:
        self.wake, self.context = wake, context

    def cancel(self, msg: Any = None) -> bool:
        wake, self.wake = self.wake, None
        if wake is not None:
            self._cancelled = asyncio.CancelledError(*([] if msg is None else [msg]))
            self._loop.call_soon(wake, self, context=self.context)
        return wake is not None

    def result(self) -> None:
        if self._cancelled:
            raise self._cancelled


class VirtualLoop(asyncio.BaseEventLoop):
    """An event loop with no I/O, which waits on the scheduler in place of a selector."""

    _ready: Any
    _scheduled: Any
    _stopping: bool

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._selector = self
        self._naps: list[tuple[float, int, Nap]] = []
        self._numbers = itertools.count()

    def nap(self, seconds: float) -> Nap | None:
        """None when time could move on at once, since nothing could have come between."""
        then = self._scheduler.now + seconds + LATENESS
        naps = self._naps
        if (not naps or naps[0][0] > then) and self._skip_to(then):
            return None
        heapq.heappush(naps, (then, next(self._numbers), nap := Nap(self)))
        return nap

    def select(self, timeout: float | None) -> None:
        scheduler, naps = self._scheduler, self._naps
        if timeout == 0:
            scheduler.let_others_run()
        else:
            timer = math.inf if timeout is None else scheduler.now + timeout + LATENESS
            while naps and naps[0][2].wake is None:
                heapq.heappop(naps)
            then = min(timer, naps[0][0]) if naps else timer
            if then > scheduler.now and not scheduler.skip_to(then):
                scheduler.wait_until(lambda: bool(self._ready), then)
        # Tasks that only take turns to sleep are woken from here, with no turn of the loop.
        while naps and (naps[0][0] <= scheduler.now or self._skip_to(naps[0][0])):
            nap = heapq.heappop(naps)[2]
            wake, nap.wake = nap.wake, None
            if wake is not None:
                nap.context.run(wake, nap)
            if self._ready or self._stopping:
                break

    def _skip_to(self, then: float) -> bool:
        if self._ready or (self._scheduled and self._scheduled[0].when() <= UPTIME + then):
            return False
        return self._scheduler.skip_to(then)

    def _process_events(self, events: None) -> None:
        pass

    def _write_to_self(self) -> None:
        pass
