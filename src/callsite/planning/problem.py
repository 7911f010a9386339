"""The choice to be made: which sites are open, what each weighs, and which routing the limits pick."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from callsite.core.errors import CallsiteError, suggest
from callsite.planning.contest import Contest, Standing
from callsite.planning.evidence import Evidence, SiteEvidence, resolve
from callsite.planning.gates import objections
from callsite.planning.limits import Limits
from callsite.planning.optimiser.solve import Option, best_routing, cheapest_routing
from callsite.planning.words import listing

Rows: TypeAlias = Sequence[int]
"""A routing: the row of its candidate in each contest."""

DAYS_A_MONTH = 30
_UNTIMED = 1e6
"""Seconds that stand in for an unknown latency, so that it loses a tie."""


class Problem:
    def __init__(self, evidence: Evidence, limits: Limits) -> None:
        self.evidence = evidence
        self.reference = evidence.reference
        self.limits = replace(limits, pin=dict(self._pin(site, name) for site, name in limits.pin.items()))
        self.held = [site for site in evidence.sites.values() if self._stays(site)]
        """Sites that stay on the reference for want of evidence. They are in no figure."""
        self.contests = [self._contest(site) for site in evidence.sites.values() if site not in self.held]
        self.whole = [contest.whole for contest in self.contests]

        traffic = [contest.site.results.calls_per_day for contest in self.contests]
        self.by_traffic = None not in traffic and any(traffic)
        monthly = [DAYS_A_MONTH * (calls or 0.0) for calls in traffic]
        self.calls = monthly if self.by_traffic else [float(contest.calls) for contest in self.contests]
        """What each site's cost is counted over: a month's calls, or one pass over its cases."""
        self.weights = monthly if self.by_traffic else [float(contest.cases) for contest in self.contests]

    def choose(self, limits: Limits, standings: Sequence[Standing], *, every_tie: bool = True) -> Rows | None:
        """The routing that the limits pick on these figures, or None when nothing fits."""
        rows = [self.eligible(index, standing, limits) for index, standing in enumerate(standings)]
        options = self.options(rows, standings, limits.wrong_action_cost)
        if self.held and self.reference:
            model = self.evidence.model(self.reference)
            options.append([Option(model=model.name, local=model.local, cost=0, gain=0, latency=0)])
        if not all(options):
            return None
        if limits.local_only:
            picks = best_routing(options, limits.max_cost, limits.max_local_models, every_tie=every_tie)
        else:
            # A pinned site that has no reference to lose against sets its own bar.
            bars = [
                standing.accuracy[some[0]]
                if c.reference is None
                else standing.accuracy[c.reference] - limits.max_loss / 100
                for c, standing, some in zip(self.contests, standings, rows, strict=True)
            ]
            floor = sum(weight * float(bar) for weight, bar in zip(self.weights, bars, strict=True))
            picks = cheapest_routing(options, floor, limits.max_local_models, every_tie=every_tie)
        if picks is None:
            return None
        chosen = [some[pick] for some, pick in zip(rows, picks, strict=False)]
        return chosen if self.affordable(chosen, standings, limits) else None

    def unknown_spend(self) -> str | None:
        """Why a cost cap cannot be kept, when some sites are in no figure."""
        if self.limits.max_cost is None or not self.held:
            return None
        return (
            f"--max-cost cannot be kept: the cost of {listing(site.name for site in self.held)} is unknown,"
            f" since the reference has too few results there. {self.held[0].remedy([str(self.reference)])}"
        )

    def affordable(self, rows: Rows, standings: Sequence[Standing], limits: Limits) -> bool:
        if limits.max_cost is None:
            return True
        cost = self.cost(rows, standings, limits.wrong_action_cost)
        return cost is not None and cost <= limits.max_cost * (1 + 1e-9)

    def eligible(self, index: int, standing: Standing, limits: Limits) -> list[int]:
        contest = self.contests[index]
        if contest.name in limits.pin:
            return [contest.rows[limits.pin[contest.name]]]
        # The reference goes first, so that a site is not moved for nothing.
        rows = sorted(contest.rows.values(), key=lambda row: row != contest.reference)
        return [row for row in rows if not any(objections(contest, standing, row, limits))]

    def options(
        self, rows: Sequence[Sequence[int]], standings: Sequence[Standing], wrong_action_cost: float = 0.0
    ) -> list[list[Option]]:
        return [
            [self._option(index, row, standings[index], wrong_action_cost) for row in some]
            for index, some in enumerate(rows)
        ]

    def cost(self, rows: Rows, standings: Sequence[Standing], wrong_action_cost: float = 0.0) -> float | None:
        """What the plan minimises."""
        options = self.options([[row] for row in rows], standings, wrong_action_cost)
        return total(option.cost for (option,) in options)

    def mean(self, rates: Iterable[float]) -> float | None:
        """One rate for each contest, as an overall rate."""
        weighted = sum(weight * float(rate) for weight, rate in zip(self.weights, rates, strict=True))
        return weighted / sum(self.weights) if self.weights else None

    def _option(self, index: int, row: int, standing: Standing, wrong_action_cost: float) -> Option:
        contest, calls = self.contests[index], self.calls[index]
        candidate, cost = contest.candidates[row], contest.costs[row]
        if cost is not None:
            cost = calls * (cost / contest.calls + wrong_action_cost * float(standing.wrong_actions[row]))
        latency = candidate.tally.latency
        return Option(
            model=candidate.model.name,
            local=candidate.model.local,
            cost=cost,
            gain=self.weights[index] * float(standing.accuracy[row]),
            latency=calls * (latency.mean_s if latency else _UNTIMED),
        )

    def _pin(self, site: str, name: str) -> tuple[str, str]:
        if site not in self.evidence.sites:
            raise CallsiteError(f'--pin: there is no site "{site}". {suggest(site, self.evidence.sites)}')
        return site, resolve(self.evidence.results, name, "--pin:")

    def _stays(self, site: SiteEvidence) -> bool:
        if self.reference is None or (site.reference and site.reference.gap is None):
            return False
        if self.limits.local_only and not self.evidence.model(self.reference).local:
            return False
        return self.limits.pin.get(site.name, self.reference) == self.reference

    def _contest(self, site: SiteEvidence) -> Contest:
        if pinned := self.limits.pin.get(site.name):
            if self.limits.local_only and not self.evidence.model(pinned).local:
                raise CallsiteError(
                    f"--pin: {pinned} is not local, and --local-only is set. Drop one of them."
                )
            if gap := site.gap(pinned):
                raise CallsiteError(
                    f"--pin: {pinned} cannot be planned for {site.name}: {gap}. Run it there first."
                )
        if all(candidate.gap for candidate in site.candidates.values()):
            raise CallsiteError(
                f"Nothing fits: no local model has enough results at {site.name} (--local-only)."
                " Run one there with `callsite run`."
            )
        return Contest(site)


def total(amounts: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is, or if there are no parts."""
    parts = list(amounts)
    return sum(part or 0.0 for part in parts) if parts and None not in parts else None
