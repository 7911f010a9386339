"""The overall figures of any routing."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from callsite.planning.problem import Problem, Rows, total
from callsite.stats.paired import effective_counts, tango_interval


@dataclass(frozen=True, kw_only=True)
class Routing:
    name: str
    routes: dict[str, str]
    cases: int
    passed: float
    accuracy: float | None
    """Weighted by traffic where that is known."""
    cross_validated_accuracy: float | None = None
    cost_usd: float | None
    """One pass over the cases."""
    monthly_cost_usd: float | None
    over_actuation: float | None
    """At the site where it is highest."""
    worse_sites: list[str]

    @property
    def cost(self) -> float | None:
        """A month's where traffic is known, and else one pass's."""
        return self.cost_usd if self.monthly_cost_usd is None else self.monthly_cost_usd


def measure(problem: Problem, rows: Rows, name: str, cross_validated: float | None = None) -> Routing:
    picks = list(zip(problem.contests, rows, strict=True))
    over = [float(contest.whole.over_actuation[row]) for contest, row in picks]
    routes = {contest.name: contest.candidates[row].name for contest, row in picks}
    return Routing(
        name=name,
        routes={site: routes.get(site) or str(problem.reference) for site in problem.evidence.sites},
        cases=sum(contest.cases for contest in problem.contests),
        passed=whole_if_whole(sum(float(contest.passes[row].sum()) for contest, row in picks)),
        accuracy=problem.mean(contest.whole.accuracy[row] for contest, row in picks),
        cross_validated_accuracy=cross_validated,
        cost_usd=total(contest.costs[row] for contest, row in picks),
        monthly_cost_usd=problem.cost(rows, problem.whole) if problem.by_traffic else None,
        over_actuation=max((rate for rate in over if not isnan(rate)), default=None),
        worse_sites=[contest.name for contest, row in picks if contest.whole.worse[row]],
    )


def whole_if_whole(number: float) -> float:
    return round(number) if abs(number - round(number)) < 1e-9 else number


def reference_rows(problem: Problem) -> Rows | None:
    rows = [contest.reference for contest in problem.contests if contest.reference is not None]
    return rows if rows and len(rows) == len(problem.contests) else None


def loss(problem: Problem, rows: Rows) -> float | None:
    """Overall accuracy given up, at the sites where the reference has evidence."""
    sites = [
        (weight, float(contest.whole.accuracy[contest.reference] - contest.whole.accuracy[row]))
        for contest, row, weight in zip(problem.contests, rows, problem.weights, strict=True)
        if contest.reference is not None
    ]
    weights = sum(weight for weight, _ in sites)
    return sum(weight * lost for weight, lost in sites) / weights if weights else None


def difference_interval(problem: Problem, rows: Rows) -> tuple[float, float] | None:
    """The 95% interval on the routing's overall accuracy minus the reference's."""
    if (baseline := reference_rows(problem)) is None:
        return None
    sums, sizes = [], []
    for contest, row, base, weight in zip(problem.contests, rows, baseline, problem.weights, strict=True):
        # A site that stays on the reference differs by exactly nothing, so it adds no doubt and no evidence.
        if row != base and weight:
            sums.append((contest.passes[row] - contest.passes[base]) * weight / contest.cases)
            sizes.append(contest.sizes * weight / contest.cases)
    if not sums:
        return 0.0, 0.0
    moved = float(np.concatenate(sizes).sum()) / sum(problem.weights)
    wins, losses, n = map(float, effective_counts(np.concatenate(sums), np.concatenate(sizes)))
    low, high = tango_interval(wins, losses, n)
    return low * moved, high * moved
