"""Making the calls: every model at its own pace, each answer stored as it arrives."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Hashable, Sequence

from callsite.running.budget import Budget
from callsite.running.dealer import Dealer
from callsite.running.schedule import Workload
from callsite.running.shift import Shift
from callsite.running.summary import RunSummary
from callsite.running.venue import Venue
from callsite.store.database import Database

log = logging.getLogger(__name__)

GRACE_S = 5.0


class Runner:
    def __init__(
        self,
        workloads: Sequence[Workload],
        dealer: Dealer,
        venue: Venue,
        database: Database,
        budget: float | None,
        on_progress: Callable[[RunSummary], None],
    ) -> None:
        self.summary = RunSummary()
        self._venue = venue
        self.database = database
        self.budget = None if budget is None else Budget(budget)
        self.on_progress = on_progress
        self._shifts: dict[Workload, Shift] = {}
        self._work: asyncio.Future[list[None]] | None = None
        self._halted = False
        self._admit(workloads, dealer)

    def _admit(self, workloads: Sequence[Workload], dealer: Dealer) -> None:
        if self.budget:
            self.budget.admit(workloads)
        self.summary.planned += sum(len(each.jobs) for each in workloads)
        self.summary.reused += sum(each.reused for each in workloads)
        if any(job.asking.has_steps for workload in workloads for job in workload.jobs):
            self.summary.unit = "trial"
        self._workloads = [workload for workload in workloads if workload.jobs]
        self.dealer = dealer
        dealer.start(self.summary)

    async def run(self, then: Callable[[], Sequence[Workload]] = list) -> None:
        """`then` gives the calls that depend on the answers, which share the budget and the summary."""
        await self._round()
        if not self._halted:
            workloads = self._venue.divide(then())
            self._admit(workloads, Dealer(workloads))
            await self._round()

    async def _round(self) -> None:
        async with self._venue.clients(self._workloads) as clients:
            machines: dict[Hashable, list[Workload]] = {}
            for workload in self._workloads:
                self._shifts[workload] = Shift(self, workload, clients[workload])
                machines.setdefault(self._venue.machine(workload), []).append(workload)
            if not self.summary.interrupted:
                self._work = asyncio.gather(*map(self._in_turn, machines.values()))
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
        self._halted = True
        for shift in self._shifts.values():
            shift.halt()

    async def _in_turn(self, sharing: Sequence[Workload]) -> None:
        while workload := await self.dealer.next_turn(sharing):
            async with self._venue.turn(workload):
                await self._shifts[workload].work()
