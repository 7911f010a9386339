"""The event loop for whatever may connect to an MQTT broker."""

from collections.abc import Coroutine
from typing import TypeVar

T = TypeVar("T")


def run_for_broker(work: Coroutine[None, None, T]) -> T:
    """As `asyncio.run`. The MQTT client needs `add_reader`, which the default loop of Windows lacks.

    There, this loop cannot start a process, so start one from a thread.
    """
    import asyncio  # Not for `callsite --help`.

    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)
