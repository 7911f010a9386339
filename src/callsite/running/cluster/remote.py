"""A transport whose calls are made by a worker, which is replaced if it dies."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError

from callsite.core.chat import Reply
from callsite.core.errors import CallFailed
from callsite.core.text import shorten
from callsite.models.call import Attempt, Call
from callsite.models.failures import BrokeOff, WorkerLost
from callsite.models.transport import Transport
from callsite.running.cluster.actor import Actor, Assignment
from callsite.wire.writer import Completion

log = logging.getLogger(__name__)

_LIVES = 3
_QUIET_S = 30.0
_ACTOR: Any = ray.remote(Actor)


class RemoteTransport(Transport):
    def __init__(
        self, assignment: Assignment, placement: Callable[[], dict[str, Any]], patience: float | None
    ) -> None:
        """`placement` gives Ray's options for a new worker. A call waits `patience` seconds for one."""
        self.model = assignment.model
        self._assignment = assignment
        self._placement = placement
        self._patience = patience
        self._worker: Any = None
        self._starting = asyncio.Lock()
        self._failure: CallFailed | None = None

    async def send(self, call: Call, attempt: Attempt) -> None:
        try:
            async with asyncio.timeout(self._patience):
                await self.start()
        except TimeoutError:
            raise CallFailed(
                "Its worker died, and the cluster has no room for another.", fatal=True
            ) from None
        if self._failure:
            raise self._failure
        worker = self._worker
        attempt.start(timed=False)  # The worker enforces the timeout.
        try:
            outcome: Reply | CallFailed = await worker.complete.remote(call.request)
        except RayError as error:
            if worker is self._worker:
                log.warning("%s lost its worker. Its calls in flight go to a new one.", self.model.name)
                await self.close()
            call.workers_lost += 1
            if call.workers_lost < _LIVES:
                raise WorkerLost("Its worker died.") from None
            raise _died(f"{_LIVES} workers died on one call", error, "Check the nodes' memory.") from None
        if isinstance(outcome, CallFailed):
            raise outcome
        attempt.finish(Completion(outcome))

    async def start(self) -> None:
        """Waits until it has a worker. If none can serve, its calls say why."""
        async with self._starting:
            for tries_left in reversed(range(_LIVES)):
                if self._worker or self._failure:
                    return
                try:
                    await self._start_worker()
                except RayError as error:
                    if not tries_left:
                        fix = f"Check that every node has callsite {self._assignment.version}."
                        self._failure = _died("Its worker cannot start", error, fix)

    async def _start_worker(self) -> None:
        worker = _ACTOR.options(**self._placement()).remote()
        with contextlib.ExitStack() as undo:
            undo.callback(ray.kill, worker)
            waiting = asyncio.get_running_loop().call_later(
                _QUIET_S, log.info, "%s is waiting for room on the cluster.", self.model.name
            )
            try:
                self._failure = await worker.assign.remote(self._assignment)
            finally:
                waiting.cancel()
            if self._failure is None:
                self._worker = worker
                undo.pop_all()

    async def close(self) -> None:
        """Frees the worker's CPUs, GPUs and memory. A later call gets a new one."""
        worker, self._worker = self._worker, None
        if worker:
            ray.kill(worker)


def _died(what: str, error: RayError, fix: str) -> CallFailed:
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return BrokeOff(f"{what}: {shorten(lines[-1], 400).rstrip('.')}. {fix}", fatal=True)
