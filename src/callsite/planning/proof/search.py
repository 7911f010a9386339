"""The cheapest routing that the cases prove.

Routings are put in order on some of the cases, and tested in that order on the rest until one fails. Only the
first routing that truly breaks a limit can be passed in error, so the tests need no correction for their
number (fixed-sequence testing).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product
from math import prod

from callsite.planning.limits import Limits
from callsite.planning.problem import Problem, Rows
from callsite.planning.proof.bounds import ALPHA, loss_bounds, moved_losses
from callsite.planning.proof.order import Forecast, Forecasts
from callsite.planning.proof.refusals import unsafe_moves

FEW_ROUTINGS = 3
"""Up to this many, dividing the risk among them costs less than setting cases aside for choosing."""
_RESERVE = 0.1
"""The share of the risk that is kept for another sequence, in case one move spoils this one."""
_LEAST_ALPHA = 1e-8


@dataclass(frozen=True, kw_only=True)
class Proof:
    rows: Rows
    holds: bool = True
    """False when the pins cannot be proven. No other site moves then."""
    held_out_loss: float | None = None
    """The overall loss on the test cases, if any were set aside."""
    wanted: dict[str, list[str]] = field(default_factory=dict)
    """By site, the candidates that were next to be tested, but that a race had stopped."""


def prove(problem: Problem, limits: Limits) -> Proof | None:
    """None when nothing fits."""
    wanted: dict[str, list[str]] = {}
    few = has_few_routings(problem, limits)
    passed = _test_each(problem, limits) if few else _test_in_order(problem, limits, wanted)
    fitting = (
        proof
        for proof in sorted(passed, key=lambda proof: _preference(problem, proof.rows, limits))
        # `callsite check` tests on every case, and a plan must pass it.
        if fits(problem, proof.rows, limits)
        and loss_bounds(problem, moved_losses(problem, proof.rows)).within(limits)
        and not unsafe_moves(problem, proof.rows, limits)
    )
    found = list(islice(fitting, 1))
    names = [(c, limits.pin.get(c.name, str(c.site.reference_name))) for c in problem.comparisons]
    unmoved = [c.rows[name] for c, name in names if name in c.rows]
    if len(unmoved) == len(names) and fits(problem, unmoved, limits):
        found.append(Proof(rows=unmoved, holds=not moved_losses(problem, unmoved)))
    best = min(found, key=lambda proof: _preference(problem, proof.rows, limits), default=None)
    return best and replace(best, wanted=wanted)


def has_few_routings(problem: Problem, limits: Limits) -> bool:
    return _count_routings(problem, limits) <= FEW_ROUTINGS


def first_alpha(problem: Problem, limits: Limits) -> float:
    """The level at which routings are first tested."""
    if has_few_routings(problem, limits):
        return ALPHA / max(1, _count_routings(problem, limits))
    return ALPHA * (1 - _RESERVE)


def _count_routings(problem: Problem, limits: Limits) -> int:
    """Those that move a site. Scores play no part, so a candidate that a race stopped still counts."""
    choices = [
        c.site.cascades_tried
        + sum(
            not each.gap or bool(each.cell.stopped) for each in c.site.candidates.values() if not each.cascade
        )
        for c in problem.comparisons
        if c.name not in limits.pin and c.site.can_tell
    ]
    pins_move = any(name != problem.evidence.reference_of(site) for site, name in limits.pin.items())
    return prod(choices) - (not pins_move)


def _test_each(problem: Problem, limits: Limits) -> Iterator[Proof]:
    alpha = first_alpha(problem, limits)
    for rows in product(*(problem.eligible(index, each, limits) for index, each in enumerate(problem.whole))):
        within = loss_bounds(problem, moved_losses(problem, rows), alpha).within(limits)
        if within and not unsafe_moves(problem, rows, limits, alpha):
            yield Proof(rows=rows)


def _test_in_order(problem: Problem, limits: Limits, wanted: dict[str, list[str]]) -> Iterator[Proof]:
    comparisons, forecasts = problem.comparisons, Forecasts(problem, limits)
    held_out = [~c.clusters_of(cases) for c, cases in zip(comparisons, problem.choosing, strict=True)]
    eligible = [problem.eligible(index, each, limits) for index, each in enumerate(problem.whole)]
    risk, barred = ALPHA, list[Forecast]()
    while risk > _LEAST_ALPHA:
        alpha = risk * (1 - _RESERVE)
        order, at_fault = forecasts.order(alpha, barred), []
        for routing in order:
            if stopped := [each for each in routing if each.name not in comparisons[each.site].rows]:
                for each in stopped:
                    wanted.setdefault(comparisons[each.site].name, []).append(each.name)
                at_fault += stopped
                break
            rows = [comparisons[each.site].rows[each.name] for each in routing]
            bounds = loss_bounds(problem, moved_losses(problem, rows, held_out), alpha)
            unsafe = unsafe_moves(problem, rows, limits, alpha, held_out)
            over = [*bounds.over_margin(limits), *unsafe]
            at_fault += [
                each
                for each, row in zip(routing, rows, strict=True)
                if row not in eligible[each.site] or comparisons[each.site].name in over
            ]
            if unsafe or not bounds.within(limits):
                break
            yield Proof(rows=rows, held_out_loss=bounds.measured)
        if not at_fault:
            return
        # The test cases say which move is barred, so the reserve is divided among all that could have been.
        risk *= _RESERVE / len({each for routing in order for each in routing if each.step})
        barred.append(at_fault[0])


def fits(problem: Problem, rows: Rows, limits: Limits) -> bool:
    """Whether the routing meets every limit on the measured figures."""
    routes = {c.name: c.candidates[row].name for c, row in zip(problem.comparisons, rows, strict=True)}
    return (
        all(row in problem.eligible(index, problem.whole[index], limits) for index, row in enumerate(rows))
        and problem.choose(replace(limits, pin=routes), problem.whole) is not None
    )


def _preference(problem: Problem, rows: Rows, limits: Limits) -> tuple[float, ...]:
    options = [
        each for (each,) in problem.options([[row] for row in rows], problem.whole, limits.wrong_action_cost)
    ]
    return (
        sum(each.cost is None for each in options),
        float(f"{sum(each.cost or 0.0 for each in options):.12g}"),
        -round(sum(each.gain for each in options), 6),
        len({each.model for each in options}),
        sum(each.latency for each in options),
    )
