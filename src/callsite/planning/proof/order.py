"""The order in which routings are tested, from safe to bold, worked out from the choosing cases alone.

The proof holds whatever the order is, so everything here is free to be approximate. A better order only
saves more. But it must never see how the other cases were scored.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import sqrt
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from callsite.core.candidate import Candidate
from callsite.planning.cascades.thresholds import with_rungs
from callsite.planning.comparison import Comparison
from callsite.planning.gates import objections
from callsite.planning.limits import Limits
from callsite.planning.optimiser.solve import Option, cheapest_routing
from callsite.planning.problem import Problem, option
from callsite.planning.proof.refusals import excess_actions
from callsite.stats.clusters import Floats

_SITE_CAUTION = (3.0, 1.8, -0.5)
_OVERALL_CAUTION = (3.5, 2.4, 1.7, 1.2, 0.85, 0.6, 0.4, 0.2, 0.0, -0.4)
"""Standard deviations that are added to each forecast loss. Each pair of them gives one routing."""
_LEAST_SPREAD = 0.005
"""How much a candidate's loss is taken to differ between sites, at the least."""
_DRAWS = 1000
_UNSCORED = {"slow", "unpriced", "memory"}
"""The objections that do not depend on scores, and so may come from every case."""


@dataclass(kw_only=True, eq=False)
class Forecast:
    """How a candidate is expected to do on one site's test cases. The reference's figures are all zero."""

    site: int
    name: str
    option: Option
    loss: float = 0.0
    doubt: float = 0.0
    """The variance of `loss` about the true loss."""
    noise: float = 0.0
    """The variance of the test's estimate about the true loss."""
    step: float = 0.0
    """One test cluster, as a share of the test cases."""

    def cautious(self, deviations: float) -> float:
        return self.loss + deviations * sqrt(self.doubt + self.noise)


Routing: TypeAlias = tuple[Forecast, ...]


class Forecasts:
    def __init__(self, problem: Problem, limits: Limits) -> None:
        self._problem, self._limits = problem, limits
        self._sites = [list(self._site(index)) for index in range(len(problem.comparisons))]
        self._all = [each for site in self._sites for each in site]
        self._places = {each: place for place, each in enumerate(self._all)}
        by_name = defaultdict(list)
        for each in self._all:
            if each.doubt:
                by_name[each.name].append(each)
        for forecasts in by_name.values():
            _pool(forecasts)
        self._unknown_cost = 1 + 2 * sum(each.option.cost or 0.0 for each in self._all)

    def order(self, alpha: float, barred: Collection[Forecast]) -> list[Routing]:
        """The routings to test in turn at this level, for the greatest expected saving."""
        z = -NormalDist().inv_cdf(alpha)
        routings = sorted(dict.fromkeys(self._routings(z, barred)), key=self._cost, reverse=True)
        # The routing that needs no choosing. Where the reference breaks a limit there is none, and then
        # any proven routing is worth far more than nothing.
        stay = tuple(each for site in self._sites for each in site if not each.step or self._is_pinned(each))
        start = self._cost(stay) + self._unknown_cost * (len(self._sites) - len(stay))
        pins = [stay] if len(stay) == len(self._sites) and any(each.step for each in stay) else []
        routings = [each for each in routings if self._cost(each) < start]
        if not routings:
            return pins
        savings = np.array([start - self._cost(each) for each in routings])
        picked = [routings[place] for place in _best_sequence(self._passes(routings, z), savings)]
        return [*pins, *with_rungs(picked, self._ladders(barred))]

    def _ladders(self, barred: Collection[Forecast]) -> dict[Forecast, list[Forecast]]:
        """For each cascade with a threshold, those of its first stage from safe to bold, up to any barred."""
        ladders: dict[Forecast, list[Forecast]] = {}
        for site in self._sites:
            by_stage = defaultdict(list)
            for each in site:
                if (first := Candidate.parse(each.name).stages[0]).threshold is not None:
                    by_stage[first.name].append(each)
            for rungs in by_stage.values():
                allowed = list(takewhile(lambda each: each not in barred, rungs))
                ladders |= dict.fromkeys(allowed, allowed)
        return ladders

    def _site(self, index: int) -> Iterator[Forecast]:
        problem, limits, whole = self._problem, self._limits, self._problem.comparisons[index]

        def priced(comparison: Comparison, row: int) -> Option:
            return option(
                comparison, comparison.whole, row, problem.calls[index], 0, limits.wrong_action_cost
            )

        pinned = limits.pin.get(whole.name)
        if (own := whole.reference) is not None and own in problem.eligible(index, whole.whole, limits):
            yield Forecast(site=index, name=whole.candidates[own].name, option=priced(whole, own))
        chosen_on = whole.clusters_of(problem.choosing[index])
        if own is None or chosen_on.all() or not chosen_on.any():
            if pinned and whole.rows[pinned] != own:
                yield Forecast(site=index, name=pinned, option=priced(whole, whole.rows[pinned]), step=1)
            return
        site = whole.site.on(problem.choosing[index])
        for each in site.candidates.values():
            if not (each.tally.repeats > 0)[whole.compared].any():
                each.gap = "it has no score on these cases"
        part = Comparison(site)
        growth = float(whole.sizes[~chosen_on].sum()) / part.cases
        refusals = whole.to_refuse[~chosen_on].sum() / max(1, part.to_refuse.sum())
        for name, row in part.rows.items():
            if row == part.reference or pinned not in (None, name):
                continue
            # Prices and latencies come from every case, except for a candidate that a race stopped.
            full = (whole, whole.rows[name]) if name in whole.rows else (part, row)
            kinds = {each.kind for each in objections(part, part.whole, row, limits)} - _UNSCORED
            kinds |= {each.kind for each in objections(full[0], full[0].whole, full[1], limits)} & _UNSCORED
            # A move that is unlikely to be proven safe would stop the tests of the other sites' moves.
            if (kinds and not pinned) or excess_actions(part, row, limits, growth=max(refusals, 1e-6)):
                continue
            losses = part.losses(row)
            # What a cascade costs on the test cases tells how its stages answered them.
            unseen = limits.wrong_action_cost or part.candidates[row].cascade
            # One more disagreement than was seen, since none in a small sample does not mean none.
            variance = losses.variance + losses.step**2
            yield Forecast(
                site=index,
                name=name,
                option=priced(part, row) if unseen else priced(*full),
                loss=losses.mean,
                doubt=variance,
                noise=variance / growth,
                step=losses.step / growth,
            )

    def _routings(self, z: float, barred: Collection[Forecast]) -> Iterator[Routing]:
        """The cheapest routing within the limits, at each degree of caution."""
        limits, shares = self._limits, self._problem.shares()
        max_loss, margin = limits.max_loss / 100, limits.margin / 100

        def is_allowed(each: Forecast, caution: float) -> bool:
            if not each.step or self._is_pinned(each):
                return each not in barred
            least = each.cautious(-0.5) + z**2 * each.step
            fits = max(least, each.cautious(caution)) <= margin and least * shares[each.site] <= max_loss
            return fits and each not in barred

        allowed = dict.fromkeys(
            tuple(tuple(each for each in site if is_allowed(each, caution)) for site in self._sites)
            for caution in _SITE_CAUTION
        )
        for sites in filter(all, allowed):
            for caution in _OVERALL_CAUTION:
                # The optimiser takes gains from 0 up, so each site's is its share of 1 minus the loss.
                options = [
                    [
                        replace(each.option, gain=shares[each.site] * max(0, 1 - each.cautious(caution)))
                        for each in site
                    ]
                    for site in sites
                ]
                options += self._problem.held_options()
                picks = cheapest_routing(
                    options, sum(shares) - max_loss, limits.max_local_models, every_tie=False
                )
                if picks is None:
                    continue
                routing = tuple(site[pick] for site, pick in zip(sites, picks, strict=False))
                if limits.max_cost is None or self._cost(routing) <= limits.max_cost * (1 + 1e-9):
                    yield routing
                if self._cost(routing) <= sum(min(self._cost([each]) for each in site) for site in sites):
                    break

    def _passes(self, routings: Sequence[Routing], z: float) -> NDArray[np.bool_]:
        """Whether each routing passes, in each of many simulated tests."""
        loss, doubt, noise, step = np.array([[f.loss, f.doubt, f.noise, f.step] for f in self._all]).T
        draws = np.random.default_rng(0).standard_normal((_DRAWS, len(self._all)))
        seen = loss + draws * np.sqrt(doubt + noise)

        def width(variance: Floats, step: Floats) -> Floats:
            return np.maximum(z**2 * step, z * np.sqrt(variance) + z**2 * step / 3)

        pinned = np.array([self._is_pinned(each) for each in self._all])
        within_margin = (seen + width(noise, step) <= self._limits.margin / 100) | pinned
        shares, passes = np.array(self._problem.shares()), []
        for routing in routings:
            at = [self._places[each] for each in routing]
            overall = seen[:, at] @ shares + width(noise[at] @ shares**2, (step[at] * shares).max())
            passes.append((overall <= self._limits.max_loss / 100) & within_margin[:, at].all(axis=1))
        return np.array(passes)

    def _is_pinned(self, forecast: Forecast) -> bool:
        return self._problem.comparisons[forecast.site].name in self._limits.pin

    def _cost(self, routing: Sequence[Forecast]) -> float:
        return sum(self._unknown_cost if each.option.cost is None else each.option.cost for each in routing)


def _pool(forecasts: Sequence[Forecast]) -> None:
    """Shrinks one candidate's losses towards their mean over the sites, as far as the sites agree.

    This is the random-effects model of meta-analysis, with DerSimonian and Laird's estimate of the spread.
    """
    if len(forecasts) < 2:
        return
    loss, doubt = np.array([[each.loss, each.doubt] for each in forecasts]).T
    weights = 1 / doubt
    excess = weights @ (loss - np.average(loss, weights=weights)) ** 2 - (len(loss) - 1)
    spread = max(_LEAST_SPREAD**2, excess / (weights.sum() - weights @ weights / weights.sum()))
    weights = 1 / (doubt + spread)
    mean = np.average(loss, weights=weights)
    for each in forecasts:
        pull = each.doubt / (each.doubt + spread)
        each.loss = float(each.loss + pull * (mean - each.loss))
        each.doubt = float((1 - pull) * each.doubt + pull**2 / weights.sum())


def _best_sequence(passes: NDArray[np.bool_], savings: Floats) -> list[int]:
    """The routings are in order of saving. Some are picked, each while it raises the expected saving."""

    def expected(sequence: list[int]) -> float:
        reached = np.logical_and.accumulate(passes[sequence]).mean(axis=1)
        return float(reached @ np.diff(savings[sequence], prepend=0.0))

    sequence: list[int] = []
    best = 0.0
    while longer := [sorted([*sequence, place]) for place in range(len(savings)) if place not in sequence]:
        if (value := expected(top := max(longer, key=expected))) <= best * (1 + 1e-9):
            break
        sequence, best = top, value
    # A further test at the end risks nothing.
    return [*sequence, *range(max(sequence, default=-1) + 1, len(savings))]
