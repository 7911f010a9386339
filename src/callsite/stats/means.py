"""How sure one mean is."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from callsite.stats.clusters import Floats, by_cluster, effective_size
from callsite.stats.rates import clustered_rate, wilson


@dataclass(frozen=True)
class Mean:
    """With its 95% interval, and the number of cases that it is over."""

    mean: float
    low: float | None
    high: float | None
    cases: int


def mean_share(values: Floats, clusters: NDArray[np.intp]) -> Mean | None:
    """Of values from 0 to 1. None vary more than a pass or fail does, so Wilson's interval is safe."""
    sums, sizes = by_cluster(values, clusters)
    if not sizes.any():
        return None
    rate, n = clustered_rate(sums, sizes)
    return Mean(rate, *wilson(rate, n), int(sizes.sum()))


def mean_amount(values: Floats, clusters: NDArray[np.intp]) -> Mean | None:
    """Of values from 0 up, with a cluster-robust t interval. One cluster gives no interval."""
    sums, sizes = by_cluster(values, clusters)
    sums, sizes = sums[sizes > 0], sizes[sizes > 0]
    if not len(sizes):
        return None
    cases, n = int(sizes.sum()), float(effective_size(sizes, sizes))
    mean = float(sums.sum() / cases)
    if n < 2:
        return Mean(mean, None, None, cases)
    from scipy.special import stdtrit

    error = sqrt(float(((sums - mean * sizes) ** 2).sum()) * n / (n - 1)) / cases
    half = float(stdtrit(n - 1, 0.975)) * error
    return Mean(mean, max(0.0, mean - half), mean + half, cases)
