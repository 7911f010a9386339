"""Calling the user's code, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


async def call_user_code(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Each call gets a daemon thread: a pool's queue would count as its time, and one that hangs in a pool
    would keep the process from ending."""
    outcome: Future[Any] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*arguments, **named))
            except BaseException as error:  # noqa: BLE001 - it is raised again in the caller
                outcome.set_exception(_ordinary(error))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    result = await asyncio.wrap_future(outcome)
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise _ordinary(error) from error


def _ordinary(error: BaseException) -> Exception:
    """SystemExit would end the loop, and a future cannot carry StopIteration."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(repr(error)).with_traceback(error.__traceback__)
