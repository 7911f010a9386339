"""Axes and label placing. Positions are percentages, so a chart fits any width at one size of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, cos, dist, floor, log10, pi, sin


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    warp: Callable[[float], float] = float

    @property
    def is_log(self) -> bool:
        return self.warp is not float

    def at(self, value: float) -> float:
        start, end = self.warp(self.low), self.warp(self.high)
        return round(100 * (self.warp(min(self.high, max(self.low, value))) - start) / (end - start), 2)


def linear(values: Sequence[float], label: Callable[[float], str], steps: int = 5) -> Axis:
    low, high = min(values), max(values)
    rough = (high - low or 0.04) / steps
    step = next(
        size * 10.0 ** floor(log10(rough))
        for size in (1, 2, 5, 10)
        if size * 10.0 ** floor(log10(rough)) >= rough - 1e-12
    )
    last = ceil(high / step - 1e-9)
    first = floor(low / step + 1e-9)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return Axis(first * step, last * step, [(n * step, label(n * step)) for n in range(first, last + 1)])


def logarithmic(values: Sequence[float], label: Callable[[float], str]) -> Axis:
    """Whole decades. If a value is zero, it gets a place of its own one step below the rest."""
    positive = [value for value in values if value > 0] or [1.0]
    first = floor(log10(min(positive)))
    last = max(first + 1, ceil(log10(max(positive))))
    stride = ceil((last - first) / 4)
    ticks = [(10.0**power, label(10.0**power)) for power in range(first, last + 1, stride)]
    if min(values) > 0:
        return Axis(10.0**first, 10.0**last, ticks, log10)
    return Axis(
        0, 10.0**last, [(0, label(0)), *ticks], lambda value: log10(value) if value else first - stride
    )


def label_offsets(places: Sequence[tuple[float, float]]) -> list[tuple[int, int]]:
    """Where each dot's short label goes, in pixels from it, to stay clear of the others even on a phone."""
    dots = [(2.7 * x, -2.8 * y) for x, y in places]
    labels: list[tuple[float, float]] = []
    offsets = []
    around = [
        (round(radius * cos(turn * pi / 4)), round(-radius * sin(turn * pi / 4)))
        for radius in (15, 27)
        for turn in (2, 6, 0, 4, 1, 3, 7, 5)
    ]
    for x, y in dots:
        # Best is clear of everything; next, not nearer to another dot than to its own.
        merit = [
            (
                min(11.0, *(dist((x + dx, y + dy), other) for other in (*dots, *labels))),
                round(min(dist((x + dx, y + dy), dot) for dot in dots) - dist((dx, dy), (0, 0)), 1),
            )
            for dx, dy in around
        ]
        dx, dy = around[merit.index(max(merit))]
        labels.append((x + dx, y + dy))
        offsets.append((dx, dy))
    return offsets
