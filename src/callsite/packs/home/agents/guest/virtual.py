"""Puts the standard library's clocks, sleeps, locks and threads on the scheduler's virtual time."""

import _thread
import asyncio
import datetime
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from callsite.packs.home.agents.guest.scheduler import LATENESS, UPTIME, Scheduler, VirtualLoop


def install(scheduler: Scheduler, epoch: float) -> VirtualLoop:
    _clocks(scheduler, epoch)
    _dates()
    _locks(scheduler)
    _threads(scheduler)
    _sleeps(scheduler)
    return VirtualLoop(scheduler)


def _replace(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def _clocks(scheduler: Scheduler, epoch: float) -> None:
    def wall() -> float:
        return epoch + scheduler.now

    def uptime() -> float:
        return UPTIME + scheduler.now

    def by_default_now(convert: Callable[[float], Any]) -> Callable[..., Any]:
        return lambda seconds=None: convert(wall() if seconds is None else seconds)

    strftime, asctime = time.strftime, time.asctime
    _replace(
        time,
        time=wall,
        time_ns=lambda: int(wall() * 1e9),
        monotonic=uptime,
        monotonic_ns=lambda: int(uptime() * 1e9),
        perf_counter=uptime,
        perf_counter_ns=lambda: int(uptime() * 1e9),
        clock_gettime=lambda clock: wall() if clock == time.CLOCK_REALTIME else uptime(),
        localtime=by_default_now(time.localtime),
        gmtime=by_default_now(time.gmtime),
        ctime=by_default_now(time.ctime),
        strftime=lambda layout, moment=None: strftime(layout, moment or time.localtime()),
        asctime=lambda moment=None: asctime(moment or time.localtime()),
    )
    _replace(threading, _time=uptime)
    _replace(queue, time=uptime)


def _dates() -> None:
    class StandIn(type):
        def __instancecheck__(cls, instance: object) -> bool:
            real = cls.__mro__[1]
            return isinstance(instance, real) if type(real) is type else super().__instancecheck__(instance)

    class Date(datetime.date, metaclass=StandIn):
        @classmethod
        def today(cls) -> Any:
            return cls.fromtimestamp(time.time())

    class Datetime(datetime.datetime, metaclass=StandIn):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return cls.fromtimestamp(time.time(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(datetime.UTC).replace(tzinfo=None)

    Date.__name__, Datetime.__name__ = "date", "datetime"
    _replace(datetime, date=Date, datetime=Datetime)


def _locks(scheduler: Scheduler) -> None:
    class Lock:
        """Events, conditions, semaphores, queues and futures are all built on this."""

        _held = False

        def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
            if self._held and blocking:
                scheduler.wait(lambda: not self._held, None if timeout < 0 else timeout)
            was_held, self._held = self._held, True
            return not was_held

        def release(self) -> None:
            if not self._held:
                raise RuntimeError("release unlocked lock")
            self._held = False

        def locked(self) -> bool:
            return self._held

        def _at_fork_reinit(self) -> None:
            self._held = False

        __enter__ = acquire

        def __exit__(self, *_: object) -> None:
            self.release()

    _replace(threading, Lock=Lock, _allocate_lock=Lock, _CRLock=None)
    _replace(queue, SimpleQueue=vars(queue)["_PySimpleQueue"])


def _threads(scheduler: Scheduler) -> None:
    alive: set[threading.Thread] = {threading.main_thread()}
    by_ident = vars(threading)["_active"]

    def start(thread: Any) -> None:
        if thread._started.is_set():
            raise RuntimeError("threads can only be started once")
        turn = scheduler.enrol(lambda: True)

        def body() -> None:
            turn.gate.acquire()
            try:
                thread.run()
            except SystemExit:
                pass
            except BaseException:  # noqa: BLE001 - handed to the hook, as a real thread does
                threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), thread)))
            finally:
                alive.discard(thread)
                del by_ident[thread._ident]
                scheduler.pass_turn()

        try:
            thread._ident = _thread.start_new_thread(body, ())
        except RuntimeError:
            scheduler.withdraw(turn)
            raise
        by_ident[thread._ident] = thread
        alive.add(thread)
        thread._started.set()

    def join(thread: threading.Thread, timeout: float | None = None) -> None:
        scheduler.wait(lambda: thread not in alive, timeout)

    _replace(threading.Thread, start=start, join=join, is_alive=lambda thread: thread in alive)


def _sleeps(scheduler: Scheduler) -> None:
    loop_sleep = asyncio.sleep

    def sleep(seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        if not scheduler.skip_to(scheduler.now + seconds + LATENESS):
            scheduler.wait(lambda: False, seconds)

    async def async_sleep(delay: float, result: Any = None) -> Any:
        loop = asyncio.get_running_loop()
        if not (delay > 0 and isinstance(loop, VirtualLoop)):
            return await loop_sleep(delay, result)
        if nap := loop.nap(delay):
            await nap
        return result

    async_sleep.__qualname__ = "asyncio.sleep"
    _replace(time, sleep=sleep)
    _replace(asyncio, sleep=async_sleep)
    _replace(asyncio.events, new_event_loop=lambda: VirtualLoop(scheduler))
    _replace(asyncio, new_event_loop=asyncio.events.new_event_loop)
