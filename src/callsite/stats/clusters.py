"""Counting related cases once.

Paraphrases tend to pass and fail together, and a sample is seldom large enough to show how strongly. So each
cluster counts as one observation, weighted by its size, as if its cases always moved together.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


def share(part: Floats, whole: Floats | float) -> Floats:
    """`part / whole`, and NaN where there is no whole."""
    result = np.full(np.shape(part), np.nan)
    np.divide(part, whole, out=result, where=np.greater(whole, 0))
    return result


def by_cluster(values: Floats, clusters: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Each cluster's sum and size. A case whose value is NaN is in neither."""
    known = ~np.isnan(values)
    sums = np.bincount(clusters, np.where(known, values, 0.0))
    return sums.astype(float), np.bincount(clusters, known).astype(float)


def effective_size(sums: Floats, sizes: Floats) -> Floats:
    """How many independent cases the clusters along the last axis are worth.

    This is Kish's number, lowered when the events in `sums` fall mostly in the larger clusters.
    """
    events = np.abs(sums)
    total = sizes.sum(axis=-1)
    typical = np.fmax(
        share((sizes**2).sum(axis=-1), total), share((events * sizes).sum(axis=-1), events.sum(axis=-1))
    )
    return share(total, typical)
