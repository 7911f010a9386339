"""A whole run, or the estimate of one."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from callsite.running.schedule import Job, RunOptions, schedule
from callsite.running.summary import RunSummary
from callsite.store.database import Database
from callsite.study.study import Study


class Estimate(NamedTuple):
    model: str
    site: str
    calls: int
    cost_usd: float | None


def estimate_run(study: Study, options: RunOptions) -> list[Estimate]:
    """The calls that a run would make. It makes none, and writes nothing."""
    with contextlib.closing(Database(study.folder, create=False)) as database:
        workloads = schedule(study, database, options)
    estimates = []
    for workload in workloads:
        by_site: dict[str, list[Job]] = defaultdict(list)
        for job in workload.jobs:
            by_site[job.site].append(job)
        estimates += [
            Estimate(workload.name, site, len(jobs), workload.estimate(jobs))
            for site, jobs in by_site.items()
        ]
    return estimates


def run_study(
    study: Study, options: RunOptions, on_progress: Callable[[RunSummary], None] = lambda _: None
) -> RunSummary:
    from callsite.running.runner import Runner

    with contextlib.closing(Database(study.folder, create=True)) as database, database.only_run():
        for model in study.models.values():
            model.keys(database, remember=True)
        runner = Runner(schedule(study, database, options), database, options.budget, on_progress)
        on_progress(runner.summary)
        # The loop gets a thread of its own, so that this works inside a notebook's loop, and so that
        # Ctrl-C lands here rather than in the middle of storing an answer.
        loop = asyncio.new_event_loop()
        with contextlib.closing(loop), ThreadPoolExecutor(1) as thread:
            work = thread.submit(loop.run_until_complete, runner.run())
            while not work.done():
                try:
                    wait([work], timeout=0.5)
                except KeyboardInterrupt:
                    loop.call_soon_threadsafe(runner.interrupt)
            work.result()
        return runner.summary
