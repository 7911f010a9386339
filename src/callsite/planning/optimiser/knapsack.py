"""The multiple-choice knapsack: least total cost, for a total gain that reaches a floor.

Sites are added one at a time, keeping only the totals that no other beats on both cost and gain. Both are
whole numbers, so that a tie is a tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Total: TypeAlias = tuple[int, int]
"""A cost and a gain."""


class Item(NamedTuple):
    cost: int
    gain: int
    latency: float
    model: str
    local: bool
    place: int
    """Its position among its site's options."""


Sites: TypeAlias = Sequence[Sequence[Item]]
Steps: TypeAlias = list[list[tuple[Total, Item, Total]]]
"""For each site, the ways from a total before it to a total after it."""


@dataclass(frozen=True)
class Front:
    """Totals in rising order of both cost and gain."""

    costs: Ints
    gains: Ints

    def total(self, index: int) -> Total:
        return int(self.costs[index]), int(self.gains[index])

    def __contains__(self, total: Total) -> bool:
        index = int(self.costs.searchsorted(total[0]))
        return index < len(self.costs) and self.total(index) == total

    def only(self, keep: NDArray[np.bool_]) -> "Front":
        return Front(self.costs[keep], self.gains[keep])

    def plus(self, other: "Front") -> "Front":
        if len(other.costs) == 1:
            return Front(self.costs + other.costs, self.gains + other.gains)
        return _unbeaten(
            np.add.outer(other.costs, self.costs).ravel(), np.add.outer(other.gains, self.gains).ravel()
        )


START = Front(np.zeros(1, dtype=np.int64), np.zeros(1, dtype=np.int64))


def front_of(items: Sequence[Item]) -> Front:
    costs, gains = np.array([item.cost for item in items]), np.array([item.gain for item in items])
    return Front(costs, gains) if len(items) == 1 else _unbeaten(costs, gains)


def _unbeaten(costs: Ints, gains: Ints) -> Front:
    order = np.argsort(costs, kind="stable")
    costs, gains = costs[order], gains[order]
    rising = np.concatenate(([True], gains[1:] > np.maximum.accumulate(gains)[:-1]))
    costs, gains = costs[rising], gains[rising]
    return Front(costs, gains).only(np.concatenate((costs[:-1] != costs[1:], [True])))


def exchange_rate(fronts: Sequence[Front], floor: int) -> tuple[float, int]:
    """The lowest price on gain at which choosing each site alone reaches the floor, and what that costs."""
    width = max(len(front.costs) for front in fronts)
    columns = [np.minimum(np.arange(width), len(front.costs) - 1) for front in fronts]
    costs = np.array([front.costs[picks] for front, picks in zip(fronts, columns, strict=True)])
    gains = np.array([front.gains[picks] for front, picks in zip(fronts, columns, strict=True)])
    if gains[:, 0].sum() >= floor:
        return 0.0, int(costs[:, 0].sum())
    rows = np.arange(len(fronts))
    low, high, cost = 1e-15, 1e15, int(costs[:, -1].sum())
    for _ in range(24):
        rate = (low * high) ** 0.5
        picks = (costs - rate * gains).argmin(axis=1)
        if gains[rows, picks].sum() >= floor:
            high, cost = rate, int(costs[rows, picks].sum())
        else:
            low = rate
    return high, cost


def cheapest(sites: Sites, floor: int) -> tuple[Total, list[Front]] | None:
    """The best total, with the fronts that lead to it. Of equal costs, the higher gain is the better."""
    if not all(sites):
        return None
    fronts = [front_of(items) for items in sites]
    reach = sum(int(front.gains[-1]) for front in fronts)
    if reach < floor:
        return None
    rate, enough = exchange_rate(fronts, floor)
    nets = [float((front.costs - rate * front.gains).min()) for front in fronts]
    rounding = 1e-12 * sum(float(np.abs(f.costs).max() + rate * np.abs(f.gains).max()) for f in fronts)
    stages = [START]
    for index, front in enumerate(fronts):
        reach -= int(front.gains[-1])
        stage = stages[-1].plus(front)
        # Lagrange's bound: no way of finishing this total can cost less.
        least = stage.costs + rate * (floor - stage.gains) + sum(nets[index + 1 :])
        stages.append(stage.only((stage.gains + reach >= floor) & (least <= enough + rounding)))
    return stages[-1].total(0), stages


def steps_to(total: Total, sites: Sites, stages: Sequence[Front]) -> Steps:
    """Every way of reaching a total on the last front."""
    steps: Steps = []
    ends = [total]
    for items, stage in zip(reversed(sites), reversed(stages[:-1]), strict=True):
        ways = (((end[0] - item.cost, end[1] - item.gain), item, end) for end in ends for item in items)
        steps.append([way for way in ways if way[0] in stage])
        ends = list(dict.fromkeys(start for start, _, _ in steps[-1]))
    return steps[::-1]
