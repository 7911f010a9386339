"""A cell's observations, reduced to one figure per case."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from callsite.core.chat import Outcome
from callsite.core.results import Cell, Observation
from callsite.stats.clusters import Floats, share


@dataclass(frozen=True, kw_only=True)
class Latency:
    median_s: float
    p95_s: float
    mean_s: float
    concurrency: int
    """The most calls that were in flight while it was measured."""


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Each array has an entry for every case of the site: the mean over its repeats, or NaN for none."""

    given: NDArray[np.bool_]
    repeats: NDArray[np.intp]
    """Scored answers per case."""
    passed: Floats
    acted: Floats
    refused: Floats
    wrong: Floats
    """Acted, and failed."""
    cost: Floats | None
    """None when the cost of any answer is unknown."""
    latency: Latency | None
    unsupported: bool


def per_case(observations: Sequence[Observation], values: Sequence[float | None], cases: int) -> Floats:
    """The mean of each case's values."""
    index = np.array([seen.case for seen in observations], dtype=np.intp)
    return _mean(index, np.array(values, dtype=float), cases)


def _mean(index: NDArray[np.intp], values: Floats, cases: int) -> Floats:
    sums, sizes = np.bincount(index, values, cases), np.bincount(index, minlength=cases)
    return share(sums.astype(float), sizes.astype(float))


def tally(cell: Cell, cases: int, *, has_conduct: bool) -> Tally:
    outcomes = {seen.outcome for seen in cell.observations}
    counting = {outcome for outcome in outcomes if outcome.counts}
    counted = [seen for seen in cell.observations if seen.outcome in counting]
    scored = [seen for seen in counted if seen.scored]
    scores = [seen.score for seen in scored if seen.score]
    index = np.array([seen.case for seen in scored], dtype=np.intp)
    passed = np.array([score.passed for score in scores], dtype=float)
    if has_conduct:
        acted = np.array([score.conduct == "acted" for score in scores], dtype=float)
        refused = np.array([score.conduct == "refused" for score in scores], dtype=float)
        refused *= np.array([seen.outcome is Outcome.ANSWERED for seen in scored], dtype=float)
    else:
        # The scorer does not say what an answer did, so any wrong answer has to count as a wrong action.
        acted = (1 - passed) * np.array(
            [seen.outcome is not Outcome.OVERFLOW for seen in scored], dtype=float
        )
        refused = np.full(len(scored), np.nan)
    costs = [seen.cost_usd for seen in counted]
    given = np.zeros(cases, dtype=bool)
    given[[seen.case for seen in cell.observations]] = True
    return Tally(
        given=given,
        repeats=np.bincount(index, minlength=cases),
        passed=_mean(index, passed, cases),
        acted=_mean(index, acted, cases),
        refused=_mean(index, refused, cases),
        wrong=_mean(index, acted * (1 - passed), cases),
        cost=per_case(counted, costs, cases) if costs and None not in costs else None,
        latency=_latency(counted),
        unsupported=Outcome.UNSUPPORTED in outcomes,
    )


def _latency(counted: Sequence[Observation]) -> Latency | None:
    # A prompt that was turned away comes back at once, which says nothing of the model's speed.
    timed = [seen for seen in counted if seen.latency_s is not None and seen.outcome is not Outcome.OVERFLOW]
    if not timed:
        return None
    seconds = np.array([seen.latency_s for seen in timed], dtype=float)
    median, p95 = np.percentile(seconds, [50, 95])
    return Latency(
        median_s=float(median),
        p95_s=float(p95),
        mean_s=float(seconds.mean()),
        concurrency=max(seen.concurrency for seen in timed),
    )
