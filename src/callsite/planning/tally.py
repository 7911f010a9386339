"""A cell's observations, reduced to one figure per case."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from callsite.core.chat import Outcome
from callsite.core.observations import Ints, Observations
from callsite.core.results import Cell
from callsite.stats.clusters import Floats, share


@dataclass(frozen=True, kw_only=True)
class Latency:
    median_s: float
    p95_s: float
    mean_s: float
    concurrency: int | None
    """The most calls that were in flight while it was measured. Imported records do not say."""


@dataclass(frozen=True, kw_only=True)
class CaseTally:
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


def per_case(case: Ints, values: Floats, cases: int) -> Floats:
    """The mean of each case's values."""
    sums, sizes = np.bincount(case, values, cases), np.bincount(case, minlength=cases)
    return share(sums.astype(float), sizes.astype(float))


def tally(cell: Cell, cases: int, *, has_conduct: bool) -> CaseTally:
    seen = cell.observations
    counted = seen.counted
    scored = counted & ~np.isnan(seen.passed)
    index, passed = seen.case[scored], seen.passed[scored]
    if has_conduct:
        acted = seen.of_scores(lambda score: score.conduct == "acted")[scored]
        refused = (seen.of_scores(lambda score: score.conduct == "refused") * seen.ended(Outcome.ANSWERED))[
            scored
        ]
    else:
        # The scorer does not say what an answer did, so any wrong answer has to count as a wrong action.
        acted = (1 - passed) * ~seen.ended(Outcome.OVERFLOW)[scored]
        refused = np.full(len(index), np.nan)
    costs = seen.cost_usd[counted]
    return CaseTally(
        given=np.bincount(seen.case, minlength=cases) > 0,
        repeats=np.bincount(index, minlength=cases),
        passed=per_case(index, passed, cases),
        acted=per_case(index, acted, cases),
        refused=per_case(index, refused, cases),
        wrong=per_case(index, acted * (1 - passed), cases),
        cost=per_case(seen.case[counted], costs, cases) if len(costs) and not np.isnan(costs).any() else None,
        latency=_latency(seen),
        unsupported=bool(seen.ended(Outcome.UNSUPPORTED).any()),
    )


def _latency(seen: Observations) -> Latency | None:
    # A rejected prompt returns at once, which says nothing of the model's speed.
    timed = seen.counted & ~np.isnan(seen.latency_s) & ~seen.ended(Outcome.OVERFLOW)
    if not timed.any():
        return None
    seconds = seen.latency_s[timed]
    median, p95 = np.percentile(seconds, [50, 95])
    return Latency(
        median_s=float(median),
        p95_s=float(p95),
        mean_s=float(seconds.mean()),
        concurrency=int(seen.concurrency[timed].max()) or None,
    )
