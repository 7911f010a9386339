"""Making the calls: every model at its own pace, each answer stored as it arrives."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable, Hashable, Sequence

from callsite.core.chat import Outcome, Reply
from callsite.core.text import count, dollars
from callsite.providers.base import CallFailed
from callsite.providers.client import Client, Clients, Halted
from callsite.providers.http import Unreachable
from callsite.running.budget import Budget
from callsite.running.schedule import Job, Workload
from callsite.running.summary import RunSummary
from callsite.store.database import Database, StoreError
from callsite.store.trials import save_trial
from callsite.study.collect import trial_cost
from callsite.study.user_code import describe

log = logging.getLogger(__name__)

# A refusal comes back quickly. After this long the first call is just slow, and the others may start.
_FIRST_CALL_S = 2.0
_FAILURES_BEFORE_STOP = 4
GRACE_S = 5.0


class Runner:
    def __init__(
        self,
        workloads: Sequence[Workload],
        database: Database,
        budget: float | None,
        on_progress: Callable[[RunSummary], None],
    ) -> None:
        self.summary = RunSummary(
            planned=sum(len(each.jobs) for each in workloads), reused=sum(each.reused for each in workloads)
        )
        self.database = database
        self.budget = None if budget is None else Budget(budget, workloads)
        self.on_progress = on_progress
        self._workloads = [workload for workload in workloads if workload.jobs]
        self._shifts: list[_Shift] = []
        self._work: asyncio.Future[list[None]] | None = None

    async def run(self) -> None:
        async with Clients(workload.model.model for workload in self._workloads) as clients:
            machines: dict[Hashable, list[_Shift]] = {}
            for workload in self._workloads:
                self._shifts.append(_Shift(self, workload, clients[workload.name]))
                machines.setdefault(_machine(workload), []).append(self._shifts[-1])
            if not self.summary.interrupted:
                self._work = asyncio.gather(*map(_in_turn, machines.values()))
                with contextlib.suppress(asyncio.CancelledError):
                    await self._work

    def interrupt(self) -> None:
        """Calls in flight are already paid for, so the first interrupt gives them a moment to land."""
        if self._work is not None:
            asyncio.get_running_loop().call_later(
                0 if self.summary.interrupted else GRACE_S, self._work.cancel
            )
        if not self.summary.interrupted:
            log.info(
                "Stopping. Calls in flight get %g s to finish; press Ctrl-C again to drop them.", GRACE_S
            )
        self.summary.interrupted = True
        self.halt()

    def halt(self) -> None:
        for shift in self._shifts:
            shift.halt()


def _machine(workload: Workload) -> Hashable:
    """Models that would push each other out of one machine's memory take turns."""
    model = workload.model.model
    if model.provider in ("embedded", "ollama") and workload.model.tariff.local:
        return model.provider, frozenset(model.replicas)
    return model.name


async def _in_turn(shifts: list["_Shift"]) -> None:
    for shift in shifts:
        await shift.work()


class _Shift:
    """One model working through its jobs."""

    def __init__(self, runner: Runner, workload: Workload, client: Client) -> None:
        self._runner = runner
        self._workload = workload
        self._client = client
        self._queue = deque(workload.jobs)
        self._unsent: list[Job] = []
        self._halted = False
        self._gone: Reply | None = None
        self._failures_in_a_row = 0
        self._unavailable = 0
        self._first_back = asyncio.Event()

    async def work(self) -> None:
        # One call goes ahead alone, so that a bad key or a refused parameter is met only once.
        async with asyncio.TaskGroup() as workers:
            workers.create_task(self._worker())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._first_back.wait(), _FIRST_CALL_S)
            for _ in range(min(self._client.concurrency - 1, len(self._queue))):
                workers.create_task(self._worker())
        if self._gone is not None:
            # Recorded as left out, so that a plan cannot mistake the part that ran for a chosen sample.
            for job in (*self._unsent, *self._queue):
                self._save(job, self._gone)

    def halt(self) -> None:
        self._halted = True
        self._client.halt()

    def _stop(self, reason: str) -> None:
        if not self._halted:
            self._runner.summary.stopped[self._workload.name] = reason
            log.warning("%s stopped: %s", self._workload.name, reason)
            self.halt()

    async def _worker(self) -> None:
        while self._queue and not self._halted:
            await self._do(self._queue.popleft())
            self._first_back.set()
        self._first_back.set()

    async def _do(self, job: Job) -> None:
        budget = self._runner.budget
        held = await budget.hold(self._workload, job) if budget else 0.0
        cost: float | None = 0.0
        if budget and held is None:
            self._stop(f"Its next call could go over the budget of {dollars(budget.cap)}.")
            return
        try:
            reply = await self._call(job)
            cost = trial_cost(self._workload.model.tariff, reply)
            if self._save(job, reply):
                self._count(reply, cost)
        except Halted:
            self._unsent.append(job)
        finally:
            if budget and held is not None:
                budget.settle(self._workload, job, held, cost)

    async def _call(self, job: Job) -> Reply:
        try:
            return await self._client.call(job.request())
        except Halted:
            raise
        except CallFailed as error:
            failure = error
        except Exception as error:  # noqa: BLE001 - a prompt or a provider may be the user's code
            failure = CallFailed(f"The call raised {describe(error)}.", fatal=True)
        reply = Reply(outcome=failure.outcome, error=str(failure))
        if failure.outcome is Outcome.UNAVAILABLE:
            self._failures_in_a_row += 1
            down = self._failures_in_a_row >= self._client.concurrency + _FAILURES_BEFORE_STOP
            if (failure.fatal or down or isinstance(failure, Unreachable)) and not self._halted:
                self._gone = reply
                self._stop(str(failure))
        return reply

    def _save(self, job: Job, reply: Reply) -> bool:
        if job.has_answer and not reply.outcome.counts:
            return True
        try:
            save_trial(self._runner.database, self._workload.key, job.key, job.repeat, reply)
        except StoreError as error:
            self._stop(str(error))
            self._runner.halt()
            return False
        return True

    def _count(self, reply: Reply, cost: float | None) -> None:
        summary = self._runner.summary
        if reply.outcome is Outcome.UNAVAILABLE:
            self._unavailable += 1
            if not self._halted:
                failed = count(self._unavailable, "call")
                summary.stopped[self._workload.name] = f"{failed} failed on every try. {reply.error}"
            return
        self._failures_in_a_row = 0
        summary.calls += 1
        summary.priced_usd += cost or 0.0
        summary.unpriced_calls += cost is None
        self._runner.on_progress(summary)
