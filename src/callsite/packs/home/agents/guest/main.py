"""The child's side of the link: it runs a plan's dynamic agents, in real or in virtual time."""

import asyncio
import json
import os
import random
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from types import FrameType
from typing import Any, BinaryIO, NoReturn

from callsite.packs.home.agents.guest import virtual
from callsite.packs.home.agents.guest.life import SOURCE, Life, current, describe
from callsite.packs.home.agents.guest.scheduler import Scheduler

STALL_SECONDS = 2
_TICKS = 4
_BATCH, _FLOOD = 500, 10_000
# Nothing comes back for these, so virtual time need not stop for them.
_CAN_WAIT = frozenset({"log", "alert", "persist", "forget"})
_WILDCARDS = ("#", "+")
_FORBIDDEN = {
    **dict.fromkeys(
        ("socket.__new__", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname"), "use the network"
    ),
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.fork", "os.exec", "os.posix_spawn"), "start a process"
    ),
    **dict.fromkeys(("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate"), "change a file"),
}


class Guest:
    """Runs agents in real time."""

    def __init__(self, reader: BinaryIO, writer: BinaryIO, settings: dict[str, Any]) -> None:
        self._reader, self._writer, self._settings = reader, writer, settings
        self._lives: dict[str, Life] = {}
        self._given: dict[str, Any] = {}
        self._writing = threading.RLock()
        self._loop = self._new_loop()

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()

        def listen() -> None:
            for line in self._reader:
                loop.call_soon_threadsafe(self._obey, json.loads(line))
            os._exit(0)

        threading.Thread(target=listen, daemon=True).start()
        return loop

    def send(self, message: dict[str, Any]) -> None:
        self._write(message)

    def _write(self, message: Any) -> None:
        with self._writing:
            self._writer.write(json.dumps(message).encode() + b"\n")
            self._writer.flush()

    def run(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.set_task_factory(_owned_task)
        self._loop.set_exception_handler(lambda _, context: self._stray(context.get("exception")))
        threading.excepthook = lambda raised: self._stray(raised.exc_value)
        warnings.showwarning = self._warned
        sys.addaudithook(self._audit)
        exec(compile(self._settings["given"], "<given>", "exec"), self._given)
        self._given = {name: value for name, value in self._given.items() if _is_offered(name, value)}
        while True:
            try:
                self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt) as error:
                self._stray(error)

    def _obey(self, order: dict[str, Any]) -> None:
        if order["op"] == "ping":
            self.send({"op": "pong", "cpu": time.process_time()})
        elif order["op"] == "start":
            self._lives[order["agent"]] = life = Life(order, self.send, self._settings["fresh_windows"])
            life.start(self._given)
        elif order["op"] == "stop":
            self._lives[order["agent"]].stop()
        elif order["op"] == "task":
            self._lives[order["agent"]].task(order["id"], order["payload"])
        elif listener := self._lives[order["agent"]].listeners.get(order["id"]):
            listener(order["payload"])

    def _blame(self, op: str, text: str) -> None:
        if life := current.get():
            life.tell(op, text=text)
        else:
            self.send({"op": op, "text": text})

    def _stray(self, error: BaseException | None) -> None:
        if error is not None and not isinstance(error, asyncio.CancelledError):
            self._blame("crash", f"crashed in a background task: {describe(error)}")

    def _warned(self, message: Warning | str, *_: Any, **__: Any) -> None:
        text = str(message)
        if "never awaited" in text and "Life." not in text:
            self._blame("hint", text.replace("Agent.", "agent.").replace("Llm.", "agent.llm."))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Names an attempt even if the code hides its failure. The sandbox is what stops it."""
        if event == "open":
            path, _, flags = arguments
            writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
            attempt = (
                f"write to {path}" if writes and path != os.devnull and not isinstance(path, int) else None
            )
        elif event == "socket.__new__" and arguments[1] == socket.AF_UNIX:
            # An event loop wakes itself through a local socket pair.
            attempt = None
        else:
            attempt = _FORBIDDEN.get(event)
        if attempt:
            self._blame("crash", f"tried to {attempt}{_line(sys._getframe())}")
            raise PermissionError(f"an agent may not {attempt}")


class VirtualGuest(Guest):
    """Takes turns with the parent, which says each time how far the clock may run."""

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        self._scheduler = Scheduler(self._sync)
        self._outbox: list[dict[str, Any]] = []
        self._unsaved: dict[tuple[str, str], dict[str, Any]] = {}
        self._stalled_at, self._stalled_ticks = -1.0, 0
        self._turns = 0
        self._heard = set(map(_first_level, self._settings["heard"]))
        self._retained = set(map(_first_level, self._settings["retained"]))
        random.seed(0)
        signal.signal(signal.SIGPROF, self._tick)
        signal.setitimer(signal.ITIMER_PROF, STALL_SECONDS / _TICKS, STALL_SECONDS / _TICKS)
        return virtual.install(self._scheduler, self._settings["epoch"])

    def send(self, message: dict[str, Any]) -> None:
        if message["op"] in self._settings["unwatched"]:
            if message["op"] == "persist":
                self._unsaved[message["agent"], message["key"]] = message
            return
        self._outbox.append({**message, "at": self._scheduler.now})
        if message["op"] == "crash":
            self._give_up(message)
        if len(self._outbox) > _FLOOD:
            self._give_up({"op": "crash", "text": f"sent over {_FLOOD:,} messages without a pause"})
        if self._may_be_answered(message) or len(self._outbox) >= _BATCH:
            self._scheduler.horizon = self._scheduler.now

    def _may_be_answered(self, message: dict[str, Any]) -> bool:
        """Topics are told apart by their first level alone, which errs towards stopping the clock."""
        if message["op"] == "publish":
            return not self._heard.isdisjoint((*_WILDCARDS, _first_level(message["topic"])))
        if message["op"] == "subscribe":
            self._heard.add(level := _first_level(message["topic"]))
            return level in _WILDCARDS or level in self._retained
        return message["op"] not in _CAN_WAIT

    def _sync(self) -> None:
        if self._turns:
            self._write({"now": self._scheduler.now, "messages": [*self._unsaved.values(), *self._outbox]})
            self._outbox, self._unsaved = [], {}
        self._turns += 1
        if not (line := self._reader.readline()):
            os._exit(0)
        turn = json.loads(line)
        self._scheduler.horizon = max(turn["until"], self._scheduler.now)
        for order in turn["orders"]:
            self._loop.call_soon(self._obey, order)

    def _tick(self, _: int, frame: FrameType | None) -> None:
        """Ends an endless loop early and names its line. The limit on processor time stands behind this."""
        moved = self._scheduler.now != self._stalled_at
        self._stalled_at, self._stalled_ticks = self._scheduler.now, 0 if moved else self._stalled_ticks + 1
        if self._stalled_ticks >= _TICKS:
            text = f"ran for {STALL_SECONDS} s of processor time without waiting{_line(frame)}"
            self._give_up({"op": "crash", "text": text})

    def _give_up(self, crash: dict[str, Any]) -> NoReturn:
        self._write({"now": self._scheduler.now, "messages": [{**crash, "at": self._scheduler.now}]})
        os._exit(0)


def _first_level(topic: str) -> str:
    return topic.partition("/")[0]


def _is_offered(name: str, value: Any) -> bool:
    """Only functions and classes: a module that `given` imports must not hide a missing import."""
    return not name.startswith("_") and callable(value)


def _owned_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> "asyncio.Task[Any]":
    task = asyncio.Task(work, loop=loop, **options)
    if life := current.get():
        life.tasks.add(task)
    return task


def _line(frame: FrameType | None) -> str:
    lines = (line for each, line in traceback.walk_stack(frame) if each.f_code.co_filename == SOURCE)
    return next((f" (line {line})" for line in lines), "")


def main(reader: BinaryIO, writer: BinaryIO) -> None:
    # Small stacks let a full pool of threads fit in the memory limit.
    threading.stack_size(2 << 20)
    settings = json.loads(reader.readline())
    (Guest if settings["epoch"] is None else VirtualGuest)(reader, writer, settings).run()
