"""The moves that look good but are not proven, and how many more cases each would take."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, sqrt

from callsite.planning.problem import Problem, Rows
from callsite.planning.proof.bounds import loss_bounds, moved_losses
from callsite.planning.proof.refusals import excess_actions
from callsite.planning.proof.search import first_alpha, fits, has_few_routings
from callsite.planning.stopping import CHOOSING_SHARE
from callsite.stats.paired import MOST_CASES

_LEAST_GROWTH = 1.25
"""Where the rates would pass already, the move fell short on the test cases by chance."""


@dataclass(frozen=True, kw_only=True)
class PromisingMove:
    """One further move, on top of the proven plan."""

    site: str
    model: str
    saving_usd: float | None
    """A month's where traffic is known, and else one pass's."""
    difference: float
    """Its measured accuracy minus the reference's."""
    more_cases: int
    """About how many more would prove it, if the rates seen so far hold."""
    days_of_traffic: float | None
    """How long the site takes to make that many calls."""


def promising_moves(problem: Problem, rows: Rows) -> list[PromisingMove]:
    """At each site, the cheapest such move, and one that needs fewer cases if there is one."""
    moves = []
    for index in range(len(rows)):
        rivals = _cheaper(problem, rows, index)
        cheapest = next(_moves(problem, rows, index, rivals), None)
        if cheapest:
            surest = next(_moves(problem, rows, index, rivals[::-1]))
            moves += [cheapest, surest] if surest.more_cases < cheapest.more_cases else [cheapest]
    return moves


def _cheaper(problem: Problem, rows: Rows, index: int) -> list[int]:
    """The candidates cheaper than the site's route, cheapest first, each more accurate than the last."""
    comparison = problem.comparisons[index]
    costs, accuracy = comparison.costs, comparison.whole.accuracy
    now, found = costs[rows[index]], list[int]()
    priced = [
        (cost, -accuracy[row], row)
        for row in problem.eligible(index, comparison.whole, problem.limits)
        if row != comparison.reference and (cost := costs[row]) is not None and (now is None or cost < now)
    ]
    for _, _, row in sorted(priced):
        if not found or accuracy[row] > accuracy[found[-1]]:
            found.append(row)
    return found


def _moves(problem: Problem, rows: Rows, index: int, rivals: list[int]) -> Iterator[PromisingMove]:
    comparison = problem.comparisons[index]
    now, accuracy = comparison.costs[rows[index]], comparison.whole.accuracy
    traffic = comparison.site.results.calls_per_day
    for row in rivals:
        moved = [*rows[:index], row, *rows[index + 1 :]]
        if (more := _more_cases(problem, moved, index)) and fits(problem, moved, problem.limits):
            saved = None if now is None else now - (comparison.costs[row] or 0.0)
            yield PromisingMove(
                site=comparison.name,
                model=comparison.candidates[row].name,
                saving_usd=saved and saved * problem.calls[index] / comparison.calls,
                difference=float(accuracy[row] - accuracy[comparison.reference]),
                more_cases=more,
                days_of_traffic=more / traffic if traffic else None,
            )


def _more_cases(problem: Problem, rows: Rows, index: int) -> int | None:
    """None if no number of cases at this site alone would prove the routing."""
    limits, cases = problem.limits, problem.comparisons[index].cases
    tested = 1.0 if has_few_routings(problem, limits) else 1 - CHOOSING_SHARE
    moved = {site: losses.grown(tested) for site, losses in moved_losses(problem, rows).items()}
    alpha = first_alpha(problem, limits)

    def passes(growth: float) -> bool:
        unsafe = excess_actions(problem.comparisons[index], rows[index], limits, alpha, None, tested * growth)
        return not unsafe and loss_bounds(problem, moved, alpha, {index: growth}).within(limits)

    if passes(1):
        return ceil(cases * (_LEAST_GROWTH - 1))
    # More cases may also give a lossy site more weight, so the largest number need not be the best.
    low, high = 1.0, 2.0
    while not passes(high):
        low, high = high, 2 * high
        if cases * (low - 1) > MOST_CASES or 100 * moved[index].mean >= limits.margin:
            return None
    while high > 1.002 * low:
        middle = sqrt(low * high)
        low, high = (low, middle) if passes(middle) else (middle, high)
    return ceil(cases * (high - 1))
