"""Running shadows, audits and trials beside the calls that the gateway serves."""

import asyncio
import contextlib
import logging
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from callsite.core.chat import Reply
from callsite.core.errors import CallsiteError, describe
from callsite.core.record import CallRecord
from callsite.gateway.following import OFF_ROUTE
from callsite.gateway.protection import Protection
from callsite.gateway.table import GatewayTable
from callsite.routing.in_process import is_self_contained
from callsite.routing.own import Own
from callsite.routing.proxied import ProxiedExecution
from callsite.routing.router import Router
from callsite.routing.table import Target
from callsite.store.audits import AuditStore
from callsite.traffic.audits.auto import TRIED, Proposal
from callsite.traffic.audits.changes import CHANGES, Change, Changes, describe_withdrawal, read_changes
from callsite.traffic.audits.comparison import Watch
from callsite.traffic.audits.replay import LiveCall, Replay, cost_of
from callsite.traffic.audits.savings import Savings, add_savings, total
from callsite.traffic.audits.state import State
from callsite.traffic.audits.watches import Watches

log = logging.getLogger(__name__)

Propose: TypeAlias = Callable[[], Awaitable[Sequence[Proposal]]]
"""Finds the candidates for `serve --auto`, off the event loop. It may raise `CallsiteError`."""

SYNC_S = 1.0
_DRAIN_S = 2.0
_LEAST_GROWTH = 50
"""Candidates are looked for again after this many calls, or half as many as there have been."""
_REST_PER_PROPOSAL = 5


class Audits(Collector):
    """It does nothing until it is started."""

    def __init__(self, router: Router[GatewayTable]) -> None:
        self._router = router
        self.random = random.Random()
        self._store: AuditStore | None = None
        self._state: State | None = None
        self._spent: Callable[[str, float], None] = lambda model, cost: None
        self._cost = 0.0
        self._watches: Watches | None = None
        self._table: GatewayTable | None = None
        """The one that the watches were made for."""
        self._made_for: tuple[object, ...] = (None,)
        self._proposals: Sequence[Proposal] | None = None
        self._calls = 0
        self._savings: dict[str, Savings] = defaultdict(Savings)
        self._said: set[int] = set()
        self._comparisons: set[asyncio.Task[None]] = set()
        self._loops: list[asyncio.Task[None]] = []
        self._syncing = asyncio.Lock()

    async def start(
        self, store: AuditStore, spent: Callable[[str, float], None], propose: Propose | None
    ) -> None:
        """Before the first call, so that a withdrawn route never serves one."""
        self._store, self._state = store, State(store)
        self._spent, self._proposals = spent, () if propose else None
        await self.sync()
        if self._watches and self._watches.faults:
            raise self._watches.faults[0]
        self._loops = [asyncio.create_task(self._keep_syncing())]
        if propose:
            self._loops.append(asyncio.create_task(self._keep_proposing(propose)))

    async def close(self) -> None:
        if self._comparisons:
            await asyncio.wait(self._comparisons, timeout=_DRAIN_S)
        async with self._syncing:
            for task in (tasks := [*self._loops, *self._comparisons]):
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._save_savings()

    async def settled(self) -> None:
        """Returns once no call is being compared."""
        while self._comparisons:
            await asyncio.wait(self._comparisons)

    def watching(self, site: str) -> Sequence[Watch]:
        return self._watches.by_site.get(site, ()) if self._watches else ()

    def observe(
        self,
        table: GatewayTable,
        records: Sequence[CallRecord],
        execution: ProxiedExecution,
        own: Own | None,
        diverted: str | None,
        protection: Protection | None,
    ) -> None:
        """Takes a finished call, whose last record is the answer. It never blocks."""
        self._calls += 1
        record, site = records[-1], records[-1].site or ""
        if (reference := table.moved.get(site)) and diverted not in OFF_ROUTE:
            savings = self._savings[site]
            savings.reference = reference
            savings.moved += record.status == 200 and record.model != reference
            others = [pair for pair in execution.attempts if pair[0].name != reference]
            savings.spent = total(savings.spent, cost_of(others))
        watches = self.watching(site) if table is self._table else ()
        if not watches or record.status != 200 or execution.target is None:
            return
        for watch in watches:
            if (draw := self.random.random()) < watch.share:
                call = LiveCall(
                    record=record,
                    cost=cost_of(execution.attempts),
                    served=execution.target,
                    own=_own_target(table, site, own),
                    on_route=site in table.routes and diverted not in OFF_ROUTE,
                    replay=_replay(execution, protection, self._count_spend),
                )
                # A hosted tool would run again, and a conversation that the provider keeps would gain a turn.
                if watch.takes(call) and is_self_contained(record.request):
                    self._begin(watch, call, draw)

    async def sync(self) -> None:
        """Follows the store, where another gateway or `callsite audits undo` may have written."""
        assert self._state is not None
        async with self._syncing:
            await self._save_savings()
            router = self._router
            self._adopt(await asyncio.to_thread(read_changes, self._state))
            if router.table.is_behind and router.problem is None:
                await router.reload()
            table, changes = router.table, router.table.changes.latest
            self._announce(table)
            ended = self._watches and any(each.has_ended for each in self._watches.trials)
            # Another worker may have begun a trial.
            tried = None if self._proposals is None else await asyncio.to_thread(self._state.read, TRIED)
            if ended or self._made_for != (table, changes, self._proposals, tried):
                self._made_for = table, changes, self._proposals, tried
                self._watches = await asyncio.to_thread(
                    Watches, table, changes, self._state, self._record, self._proposals
                )
                for fault in self._watches.faults if self._table not in (None, table) else ():
                    log.warning("%s", fault)
                self._table = table

    def collect(self) -> Iterator[Metric]:
        withdrawn = GaugeMetricFamily(
            "callsite_route_withdrawn", "1 for a route that audits have withdrawn.", labels=["site", "reason"]
        )
        for site, change in self._router.table.withdrawn.items():
            withdrawn.add_metric([site, change.reason or ""], 1)
        calls = CounterMetricFamily("callsite_audits", "A route's audited calls.", labels=["site", "result"])
        loss = GaugeMetricFamily(
            "callsite_audit_loss", "The share of them that it has lost.", labels=["site"]
        )
        limit = GaugeMetricFamily("callsite_audit_limit", "The share that it may lose.", labels=["site"])
        for audit in self._watches.audits if self._watches else ():
            evidence = audit.latest.evidence
            limit.add_metric([audit.site], audit.route.limit)
            if evidence.loss is not None:
                loss.add_metric([audit.site], evidence.loss)
            for result, number in evidence.results.items():
                calls.add_metric([audit.site, result], number)
        yield from (each for each in (withdrawn, calls, loss, limit) if each.samples)
        if self._cost:
            yield CounterMetricFamily(
                "callsite_checking_usd", "Dollars spent on audits and shadows.", self._cost
            )

    def _count_spend(self, model: str, cost: float) -> None:
        self._cost += cost
        self._spent(model, cost)

    def _begin(self, watch: Watch, call: LiveCall, draw: float) -> None:
        busy = watch.in_flight >= watch.concurrency
        watch.in_flight += not busy
        task = asyncio.create_task(watch.skipped(call) if busy else self._compare(watch, call, draw))
        self._comparisons.add(task)
        task.add_done_callback(self._comparisons.discard)

    async def _compare(self, watch: Watch, call: LiveCall, draw: float) -> None:
        avoided = None
        try:
            avoided = await watch.run(call, draw)
        except Exception as error:  # noqa: BLE001 - nothing that a candidate does may reach the gateway
            watch.complain(_cause(error))
        finally:
            watch.in_flight -= 1
            sampled = avoided is not None
            self._savings[watch.site].add(
                Savings(checking=call.replay.cost, sampled=sampled, sampled_cost=avoided or 0.0)
            )

    async def _record(self, change: Change) -> None:
        assert self._state is not None
        await self._state.modify(CHANGES, Changes, lambda changes: changes.add(change))
        await self.sync()

    def _adopt(self, changes: Changes) -> None:
        if changes != self._router.table.changes.latest:
            self._router.table.changes.latest = changes

    def _announce(self, table: GatewayTable) -> None:
        """Logs each change once, when it takes effect in this gateway."""
        now = {each.id: each for each in (*table.withdrawn.values(), *table.promoted.values())}
        for key in sorted(now.keys() - self._said):
            if (change := now[key]).kind == "withdrawn":
                log.warning('At "%s", %s', change.site, describe_withdrawal(change))
            else:
                undo = f"To undo that, run `callsite audits undo {change.id}`."
                log.info('At "%s", %s was promoted. %s %s', change.site, change.model, change.why, undo)
        for number in self._said - now.keys():
            log.info("Change %s no longer applies.", number)
        self._said = set(now)

    async def _save_savings(self) -> None:
        """What the store does not take stays here, as one sum a site however long that lasts."""
        if self._store and self._savings:
            due, self._savings = self._savings, defaultdict(Savings)
            for site, unsaved in (await asyncio.to_thread(add_savings, self._store, due)).items():
                self._savings[site].add(unsaved)

    async def _keep_syncing(self) -> None:
        synced = time.monotonic()
        while True:
            await asyncio.sleep(SYNC_S / 10)
            if self._router.table is not self._made_for[0] or time.monotonic() > synced + SYNC_S:
                try:
                    await self.sync()
                except Exception as error:  # noqa: BLE001 - a changed config may be wrong, and serving goes on
                    log.warning("Shadows and audits could not be set up: %s", _cause(error))
                synced = time.monotonic()

    async def _keep_proposing(self, propose: Propose) -> None:
        while True:
            calls, filed, started = self._calls, self._router.table.filed, time.monotonic()
            try:
                self._proposals = await propose()
                await self.sync()
            except Exception as error:  # noqa: BLE001 - the trials that have begun go on
                log.warning("No new candidates could be found: %s", _cause(error))
            await asyncio.sleep(_REST_PER_PROPOSAL * (time.monotonic() - started))
            while self._calls < calls + max(_LEAST_GROWTH, calls // 2) and self._router.table.filed == filed:
                await asyncio.sleep(SYNC_S / 2)


def _replay(
    served: ProxiedExecution, protection: Protection | None, spent: Callable[[str, float], None]
) -> Replay:
    """A route of local models may have seen what a hosted one must not, so a copy never does."""
    if protection is None:
        return Replay(served, spent)

    def as_recorded(target: Target, reply: Reply) -> Reply:
        return protection.recorded(protection.delivered(target, reply))

    return Replay(served, spent, client=protection.client, finish=as_recorded)


def _own_target(table: GatewayTable, site: str, own: Own | None) -> Target | None:
    """What the call would go to with no routes. A local-only plan sends it nothing."""
    if table.filed.limits.get("local_only"):
        return None
    if own and own.target.as_asked:
        return own.target
    with contextlib.suppress(CallsiteError):
        if reference := table.moved.get(site) or table.reference_of(site):
            return replace(table.target(reference), is_reference=True)
    return None


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, CallsiteError) else describe(error)
