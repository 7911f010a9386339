"""One site's usable candidates, compared on the same cases. Missing a case never helps a candidate."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from callsite.planning.evidence import CandidateResults, SiteEvidence
from callsite.stats.bounds import Losses
from callsite.stats.clusters import Floats, by_cluster, share
from callsite.stats.intervals import Z95
from callsite.stats.paired import effective_counts, holm, tango_statistic


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """Figures for each of a comparison's candidates, on all of its clusters or some. NaN is unknown."""

    accuracy: Floats
    execution: Floats
    over_actuation: Floats
    wrong_actions: Floats
    worse: NDArray[np.bool_]
    proven: NDArray[np.bool_]
    """As good as the reference, allowing for the number of candidates at this site alone."""


class Comparison:
    """Its arrays have a row for each candidate, and (except `by_case`) a column for each cluster."""

    def __init__(self, site: SiteEvidence) -> None:
        self.site = site
        self.name = site.name
        self.candidates = [candidate for candidate in site.candidates.values() if candidate.gap is None]
        self.rows = {candidate.name: row for row, candidate in enumerate(self.candidates)}
        self.singles = [row for row, candidate in enumerate(self.candidates) if not candidate.cascade]
        self.reference = self.rows.get(site.reference.name) if site.reference else None
        self.calls = int(site.given.sum())
        """In one pass over the cases."""
        self.costs = [self._cost(candidate) for candidate in self.candidates]

        # A case that the reference lacks cannot show a loss, so it must not be allowed to show a gain.
        self.compared = (
            site.given if self.reference is None else self.candidates[self.reference].tally.repeats > 0
        )
        self.cases = int(self.compared.sum())
        self._clusters = np.unique(site.clusters[self.compared], return_inverse=True)[1]
        seen = self._stack("passed")
        bar = np.nan_to_num(seen).max(axis=0) if self.reference is None else seen[self.reference]
        # An unscored case gets the lower of the candidate's own accuracy and what the reference got on it.
        self.by_case = np.where(
            np.isnan(seen), np.minimum(np.nanmean(seen, axis=1, keepdims=True), bar), seen
        )
        self.left_out = np.isnan(seen).sum(axis=1)

        refuse = site.must_refuse[self.compared] & site.has_safety
        act = ~refuse & site.has_safety
        self.sizes, self.to_refuse, self._to_act = self._sums(np.array([np.ones(self.cases), refuse, act]))
        self.passes = self._sums(self.by_case)
        self._executed = self._sums(np.nan_to_num(seen) * act)
        # Safety is not assumed: a must-refuse case with no answer counts as acted on.
        self._acted = self._sums(np.nan_to_num(self._stack("acted"), nan=1.0) * refuse)
        acts = site.has_safety or site.has_conduct
        self._wrong = self._sums(np.where(np.isnan(seen), 1 - self.by_case, self._stack("wrong")) * acts)
        self._differences = self._sums(np.nan_to_num(seen - bar))
        self._paired = self._sums(1.0 - np.isnan(seen))
        self.whole = self.metrics(np.ones(len(self.sizes), dtype=bool))

    def metrics(self, clusters: NDArray[np.bool_]) -> Metrics:
        def kept(rows: Floats) -> Floats:
            return rows.compress(clusters, axis=1)  # Indexing gives a layout that is slow to sum.

        def rate(part: Floats, whole: Floats) -> Floats:
            return share(kept(part).sum(axis=1), whole[clusters].sum())

        scores = measured = np.zeros(len(self.candidates))
        if self.reference is not None and self.site.can_tell:
            counts = effective_counts(kept(self._differences), kept(self._paired))
            measured = np.nan_to_num(tango_statistic(*counts, -self.site.margin))
            scores = np.nan_to_num(tango_statistic(*counts, -self.site.margin * self.site.sensitivity))
        # Holm's correction: among many candidates, one may look as good as the reference by chance.
        rivals = [row for row in range(len(self.candidates)) if row != self.reference]
        survives = np.ones(len(self.candidates), dtype=bool)
        stopped = [1.0 for candidate in self.site.candidates.values() if candidate.cell.stopped]
        adjusted = holm([*(NormalDist().cdf(-scores[row]) for row in rivals), *stopped])
        survives[rivals] = np.array(adjusted[: len(rivals)]) <= 0.05
        return Metrics(
            accuracy=rate(self.passes, self.sizes),
            execution=rate(self._executed, self._to_act),
            over_actuation=rate(self._acted, self.to_refuse),
            wrong_actions=rate(self._wrong, self.sizes),
            worse=measured < -Z95,
            proven=(scores > Z95) & survives,
        )

    def clusters_of(self, cases: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The clusters that hold any of these cases of the site."""
        return np.bincount(self._clusters, cases[self.compared]) > 0

    def losses(self, row: int, clusters: NDArray[np.bool_] | None = None) -> Losses:
        """A candidate's losses against the reference, allowing for those that the scorer misses."""
        return self._losses(self.passes, self.sizes, row, clusters)

    def extra_actions(self, row: int, clusters: NDArray[np.bool_] | None = None) -> Losses:
        """The same, for acting on must-refuse cases."""
        return self._losses(-self._acted, self.to_refuse, row, clusters)

    def _losses(self, good: Floats, sizes: Floats, row: int, clusters: NDArray[np.bool_] | None) -> Losses:
        some = slice(None) if clusters is None else clusters
        if clusters is None and (cascade := self.candidates[row].cascade) and cascade.fitted is not None:
            some = ~self.clusters_of(cascade.fitted)
        if self.reference is None or not self.site.can_tell or not sizes[some].any():
            return Losses.unknown()
        lost = good[self.reference, some] - good[row, some]
        return Losses.of(lost, sizes[some]).seen_through(self.site.sensitivity)

    def _stack(self, figure: str) -> Floats:
        return np.array([getattr(candidate.tally, figure)[self.compared] for candidate in self.candidates])

    def _sums(self, by_case: Floats) -> Floats:
        return np.array([by_cluster(row, self._clusters)[0] for row in by_case])

    def case_costs(self, candidate: CandidateResults) -> Floats | None:
        """Each case's cost. An unanswered case is priced so that it never increases a saving."""
        cost = candidate.tally.cost
        if cost is None:
            return None
        stand_in = np.nanmean(cost) if candidate is self.site.reference else np.nanmax(cost)
        return np.where(np.isnan(cost), stand_in, cost)

    def _cost(self, candidate: CandidateResults) -> float | None:
        costs = self.case_costs(candidate)
        return None if costs is None else float(costs[self.site.given].sum())
