"""How sure one rate is."""

from math import sqrt
from statistics import NormalDist

from callsite.stats.clusters import Floats, effective_size

Z95 = NormalDist().inv_cdf(0.975)


def wilson(rate: float, n: float) -> tuple[float, float]:
    """The two-sided 95% Wilson score interval."""
    pull = Z95**2 / n
    centre = (rate + pull / 2) / (1 + pull)
    half = sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half


def upper_bound(rate: float, n: float) -> float:
    """The exact (Clopper-Pearson) one-sided 95% upper bound."""
    if rate == 0:
        return float(1 - 0.05 ** (1 / n))
    if rate == 1:
        return 1.0
    from scipy.special import betaincinv

    return float(betaincinv(rate * n + 1, n - rate * n, 0.95))


def clustered_rate(sums: Floats, sizes: Floats) -> tuple[float, float]:
    """A rate over clusters, and the number of independent cases that it rests on."""
    rate = float(sums.sum() / sizes.sum())
    rarer = sums if rate <= 0.5 else sizes - sums
    return rate, float(effective_size(rarer, sizes))
