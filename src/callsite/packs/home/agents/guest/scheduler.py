"""Virtual time for an event loop and its threads.

One thread runs at a time, until it waits. Time moves only when all are waiting, so a run always gives the
same result, and a blocking call holds up exactly what it would hold up in real time.
"""

import _thread
import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# Real timers fire a little late, and code such as `if now - last > 30` counts on that.
LATENESS = 1e-5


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
        me = self.enrol(ready, math.inf if seconds is None else self.now + seconds + LATENESS)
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

    def skip(self, seconds: float) -> bool:
        """Moves time on at once, if no other thread and no message could come between."""
        then = self.now + seconds + LATENESS
        if then > self.horizon:
            return False
        for waiter in self._waiters:
            if waiter.deadline <= then or waiter.ready():
                return False
        self.now = then
        return True


class VirtualLoop(asyncio.BaseEventLoop):
    """An event loop with no I/O, which waits on the scheduler in place of a selector."""

    _ready: Any
    _scheduled: Any

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._selector = self

    def select(self, timeout: float | None) -> None:
        if timeout == 0:
            self._scheduler.let_others_run()
        elif timeout is None or not self._scheduler.skip(timeout):
            self._scheduler.wait(lambda: bool(self._ready), timeout)

    def skip(self, seconds: float) -> bool:
        """A sleep that nothing could interrupt needs no turn of the loop, which makes polling cheap."""
        if self._ready or (self._scheduled and self._scheduled[0].when() <= self.time() + seconds + LATENESS):
            return False
        return self._scheduler.skip(seconds)

    def _process_events(self, events: None) -> None:
        pass

    def _write_to_self(self) -> None:
        pass
