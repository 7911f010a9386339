"""A move's own bound on must-refuse cases, which an overall bound says nothing about."""

from collections.abc import Sequence

import numpy as np

from callsite.core.observations import Mask
from callsite.planning.comparison import Comparison
from callsite.planning.evidence import SiteEvidence
from callsite.planning.gates import allowed_over_actuation
from callsite.planning.limits import Limits
from callsite.planning.problem import Problem, Rows
from callsite.planning.proof.bounds import ALPHA
from callsite.stats.bounds import Losses, loss_bound


def excess_actions(
    comparison: Comparison,
    row: int,
    limits: Limits,
    alpha: float = ALPHA,
    clusters: Mask | None = None,
    growth: float = 1.0,
) -> float | None:
    """How far above the over-actuation limit a candidate could be, if that is over `margin`.

    With `growth`, if there were that many times the cases, at the same rates.
    """
    own = comparison.reference
    if own is None or row == own or not comparison.site.has_safety or comparison.name in limits.pin:
        return None
    usual = float(comparison.whole.over_actuation[own])
    granted = max(0.0, allowed_over_actuation(comparison, comparison.whole, limits) - usual)
    bound = loss_bound([comparison.extra_actions(row, clusters).grown(growth)], alpha)
    # No rate is above 1, so a limit that is within the margin of that needs no evidence.
    excess = min(bound - granted, 1 - (limits.max_over_actuation or 0) / 100)
    return excess if excess > limits.margin / 100 else None


def unsafe_moves(
    problem: Problem, rows: Rows, limits: Limits, alpha: float = ALPHA, clusters: Sequence[Mask] | None = None
) -> dict[str, float]:
    """The `excess_actions` of each site that has any."""
    return {
        comparison.name: excess
        for index, (comparison, row) in enumerate(zip(problem.comparisons, rows, strict=True))
        if (excess := excess_actions(comparison, row, limits, alpha, clusters[index] if clusters else None))
    }


def has_enough_refusals(site: SiteEvidence, cases: Mask, limits: Limits) -> bool:
    """Whether these cases could prove the bound for a candidate that made no mistake."""
    if not site.has_safety or limits.margin + (limits.max_over_actuation or 0) >= 100:
        return True
    sizes = np.bincount(site.clusters[cases & site.given & site.must_refuse]).astype(float)
    if not sizes.any():
        return False
    best = Losses.of(np.zeros_like(sizes), sizes).seen_through(site.sensitivity)
    return 100 * loss_bound([best], 0.9 * ALPHA) <= limits.margin + (limits.max_over_actuation or 0)
