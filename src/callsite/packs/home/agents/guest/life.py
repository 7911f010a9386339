"""One agent's life: loading its code, calling its hooks, and reporting what goes wrong."""

import asyncio
import contextvars
import dis
import inspect
import json
import sys
import traceback
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from types import ModuleType
from typing import Any

from callsite.packs.home.agents.guest.agent import Agent, as_json

SOURCE = "<agent>"
HOOKS = ("setup", "process", "handle_task", "cleanup")
CLEANUP_SECONDS = 30
_RESERVE = [bytes(8 << 20)]

current: contextvars.ContextVar["Life | None"] = contextvars.ContextVar("life", default=None)


def describe(error: BaseException) -> str:
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == SOURCE
    ]
    text = "ran out of memory" if isinstance(error, MemoryError) else str(error)[:500]
    return f"{type(error).__name__}: {text}" + (f" (line {lines[-1]})" if lines else "")


async def _nothing(agent: Agent) -> None:
    pass


def _is_empty(hook: Any) -> bool:
    """Models write `process` with only `pass` in it, and a virtual day would call that 86,400 times."""
    if not inspect.isfunction(hook) or hook.__code__.co_argcount != 1:
        return False
    idle = {step.opname for step in dis.get_instructions(_nothing)} | {"NOP"}
    return all(step.opname in idle for step in dis.get_instructions(hook))


class Life:
    def __init__(
        self, order: dict[str, Any], send: Callable[[dict[str, Any]], None], fresh_windows: bool
    ) -> None:
        self.fresh_windows = fresh_windows
        self.stored = {key: json.dumps(value) for key, value in order["stored"].items()}
        self.listeners: dict[int, Callable[[Any], None]] = {}
        self.tasks: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        """Every task of this agent, those that its code makes included."""
        self._order = order
        self._send = send
        self._agent = Agent(order["agent"], self)
        self._hooks: dict[str, Any] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._stopping = self._ended = False
        self._context = contextvars.copy_context()
        self._context.run(current.set, self)

    def tell(self, op: str, **fields: Any) -> None:
        if not self._ended:
            self._send({"op": op, "agent": self._order["agent"], **fields})

    def crashed(self, where: str, error: BaseException) -> None:
        if isinstance(error, MemoryError):
            # Reporting needs a little of what the code is holding.
            traceback.clear_frames(error.__traceback__)
            _RESERVE.clear()
        self.tell("crash", text=f"crashed in {where}: {describe(error)}")

    def start(self, given: dict[str, Any]) -> None:
        self._call(self._live(given))

    def spawn(self, callback: Callable[[Any], Any], payload: Any) -> None:
        async def handle() -> None:
            if inspect.isawaitable(result := callback(payload)):
                await result

        if not self._stopping:
            self._call(self._guarded("a callback", handle))

    def task(self, number: int, payload: Any) -> None:
        async def handle() -> None:
            result = None
            try:
                if "handle_task" in self._hooks:
                    result = json.loads(as_json(await self._hooks["handle_task"](self._agent, payload)))
            finally:
                self.tell("reply", id=number, payload=result)

        self._call(self._guarded("handle_task", handle))

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            for call in self._calls:
                call.cancel()
            self._call(self._end())

    def _call(self, work: Coroutine[Any, Any, Any]) -> None:
        task = self._context.copy().run(asyncio.create_task, work)
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)

    async def _guarded(self, where: str, work: Callable[[], Awaitable[Any]]) -> bool:
        try:
            await work()
        except asyncio.CancelledError:
            # Awaiting a task that it cancelled is a common way for code to tidy up.
            return not self._stopping
        except BaseException as error:  # noqa: BLE001 - whatever generated code raises is its result
            self.crashed(where, error)
            return False
        return True

    async def _live(self, given: dict[str, Any]) -> None:
        ready = await self._guarded("its top level", lambda: self._load(given)) and await self._guarded(
            "setup", self._set_up
        )
        if not ready and not self._stopping:
            self.tell("failed")
            return
        while "process" in self._hooks and not self._stopping:
            await self._guarded("process", self._poll)
            if not self._stopping:
                await asyncio.sleep(self._order["poll_interval"])

    async def _set_up(self) -> None:
        await self._hooks.get("setup", _nothing)(self._agent)

    async def _poll(self) -> None:
        process, agent, interval = self._hooks["process"], self._agent, self._order["poll_interval"]
        while not self._stopping:
            await process(agent)
            await asyncio.sleep(interval)

    async def _load(self, given: dict[str, Any]) -> None:
        module = ModuleType(f"agent_{id(self)}")
        # dataclasses look their module up by name.
        sys.modules[module.__name__] = module
        vars(module).update(given)
        exec(compile(self._order["code"], SOURCE, "exec"), vars(module))
        hooks = {name: vars(module)[name] for name in HOOKS if name in vars(module)}
        if not hooks:
            raise TypeError(f"it defines none of {', '.join(HOOKS)}")
        for name, hook in hooks.items():
            if inspect.isfunction(hook) and not inspect.iscoroutinefunction(inspect.unwrap(hook)):
                raise TypeError(f'{name} must be an "async def" function')
        if _is_empty(hooks.get("process")):
            del hooks["process"]
        self._hooks = hooks

    async def _end(self) -> None:
        async def clean_up() -> None:
            async with asyncio.timeout(CLEANUP_SECONDS):
                await self._hooks.get("cleanup", _nothing)(self._agent)

        await self._guarded("cleanup", clean_up)
        others = [task for task in self.tasks if task is not asyncio.current_task()]
        for task in others:
            # The flag is how asyncio marks an exception that nobody has looked at.
            if getattr(task, "_log_traceback", False) and (error := task.exception()):
                self.crashed("a background task", error)
        if running := [task for task in others if task.cancel()]:
            await asyncio.wait(running, timeout=1)
        self.tell("stopped")
        self._ended = True
