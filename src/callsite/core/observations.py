"""Scored trials, held as arrays: a million objects would take most of a report's time and memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import isnan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from callsite.core.chat import Effort, Outcome
from callsite.core.score import Score

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

OUTCOMES = list(Outcome)
OUTCOME_CODES: dict[str, int] = {outcome: code for code, outcome in enumerate(OUTCOMES)}
COUNTED = np.array([outcome.counts for outcome in OUTCOMES])
"""By outcome code."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Observation:
    """One trial with its score and its cost at today's prices."""

    case: int
    """An index into the site's cases."""
    outcome: Outcome
    score: Score | None
    """None when the outcome is left out of accuracy."""
    repeat: int = 0
    cost_usd: float | None = None
    """None when the price or the usage is unknown. A rejected call costs 0 at a known price."""
    latency_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    concurrency: int = 1
    effort: Effort | None = None
    """None unless the trial is a trajectory."""
    trial: int = 0
    """The id to pass to `Results.replies`."""

    @property
    def scored(self) -> bool:
        return self.score is not None and self.score.passed is not None


@dataclass(frozen=True, kw_only=True, eq=False)
class Observations:
    """A read-only array for each field of `Observation`. NaN stands for None.

    Iterating makes an `Observation` for each row, which is far slower than using the arrays.
    """

    case: Ints
    repeat: Ints
    trial: Ints
    concurrency: Ints
    """0 where it is not known."""
    outcome: Ints
    """An index into `OUTCOMES`."""
    score: Ints
    """An index into `scores`, since most scores are alike."""
    scores: tuple[Score | None, ...]
    cost_usd: Floats
    latency_s: Floats
    input_tokens: Floats
    output_tokens: Floats
    effort: NDArray[np.object_]

    def __post_init__(self) -> None:
        for name in _COLUMNS:
            getattr(self, name).setflags(write=False)

    @classmethod
    def of(cls, rows: Sequence[Observation]) -> "Observations":
        def columns(kind: Any, *names: str) -> dict[str, Any]:
            return {name: np.array([getattr(row, name) for row in rows], dtype=kind) for name in names}

        scores = {id(row.score): row.score for row in rows}
        codes = {identity: code for code, identity in enumerate(scores)}
        return cls(
            **columns(np.intp, "case", "repeat", "trial", "concurrency"),
            **columns(float, "cost_usd", "latency_s", "input_tokens", "output_tokens"),
            outcome=np.array([OUTCOME_CODES[row.outcome] for row in rows], dtype=np.int8),
            score=np.array([codes[id(row.score)] for row in rows], dtype=np.intp),
            scores=tuple(scores.values()),
            effort=np.fromiter((row.effort for row in rows), object, len(rows)),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Observations) and list(self) == list(other)

    def __len__(self) -> int:
        return len(self.case)

    def __iter__(self) -> Iterator[Observation]:
        rows = zip(*(getattr(self, name).tolist() for name in _COLUMNS), strict=True)
        for case, repeat, trial, concurrency, outcome, score, cost, seconds, read, written, effort in rows:
            yield Observation(
                case=case,
                repeat=repeat,
                trial=trial,
                concurrency=concurrency,
                outcome=OUTCOMES[outcome],
                score=self.scores[score],
                cost_usd=None if isnan(cost) else cost,
                latency_s=None if isnan(seconds) else seconds,
                input_tokens=None if isnan(read) else int(read),
                output_tokens=None if isnan(written) else int(written),
                effort=effort,
            )

    def ended(self, *outcomes: Outcome) -> Mask:
        return np.array([outcome in outcomes for outcome in OUTCOMES])[self.outcome]

    @property
    def counted(self) -> Mask:
        return COUNTED[self.outcome]

    @cached_property
    def passed(self) -> Floats:
        """1 or 0, and NaN where there is no verdict."""
        passed = self.of_scores(lambda score: score.passed)
        passed.setflags(write=False)
        return passed

    def of_scores(self, figure: Callable[[Score], float | None]) -> Floats:
        """A figure of each observation's score, computed once for each distinct score."""
        used = self.distinct_scores
        table = np.full(len(self.scores), np.nan)
        table[list(used)] = np.array([figure(score) for score in used.values()], dtype=float)
        return table[self.score]

    @cached_property
    def distinct_scores(self) -> Mapping[int, Score]:
        """By index, in the order that they first appear."""
        first = np.full(len(self.scores), len(self))
        np.minimum.at(first, self.score, np.arange(len(self)))
        used = np.flatnonzero(first < len(self))
        in_order = used[np.argsort(first[used])].tolist()
        return {code: score for code in in_order if (score := self.scores[code])}

    def take(self, chosen: Ints | Mask) -> "Observations":
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def with_scores(self, scores: Sequence[Score | None]) -> "Observations":
        """A copy with a new score for each observation."""
        return replace(self, score=np.arange(len(self)), scores=tuple(scores))


_COLUMNS = [field.name for field in fields(Observations) if field.name != "scores"]
