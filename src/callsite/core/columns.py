"""A cell's observations as arrays. A million objects would take most of a report's time and memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import isnan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from callsite.core.chat import Outcome
from callsite.core.results import Observation
from callsite.core.score import Score

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

OUTCOMES = list(Outcome)
OUTCOME_CODES: dict[str, int] = {outcome: code for code, outcome in enumerate(OUTCOMES)}
COUNTED = np.array([outcome.counts for outcome in OUTCOMES])
"""By outcome code."""


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The fields of `Observation`, each with an entry for every observation. NaN stands for None."""

    case: Ints
    repeat: Ints
    trial: Ints
    concurrency: Ints
    """0 where it is not known."""
    outcome: Ints
    """An index into `OUTCOMES`."""
    score: Ints
    """An index into `scores`, since most scores are alike."""
    scores: Sequence[Score | None]
    cost_usd: Floats
    latency_s: Floats
    input_tokens: Floats
    output_tokens: Floats
    effort: NDArray[np.object_]

    def ended(self, *outcomes: Outcome) -> Mask:
        return np.array([outcome in outcomes for outcome in OUTCOMES])[self.outcome]

    @property
    def counted(self) -> Mask:
        return COUNTED[self.outcome]

    @cached_property
    def passed(self) -> Floats:
        """1 or 0, and NaN where there is no verdict."""
        return self.of_scores(lambda score: score.passed)

    def of_scores(self, figure: Callable[[Score], float | None]) -> Floats:
        """A figure of each observation's score, worked out once for those that share one."""
        used = self.distinct_scores
        table = np.full(len(self.scores), np.nan)
        table[list(used)] = np.array([figure(score) for score in used.values()], dtype=float)
        return table[self.score]

    @cached_property
    def distinct_scores(self) -> dict[int, Score]:
        """By index, in the order that they first appear."""
        return {code: score for code in dict.fromkeys(self.score.tolist()) if (score := self.scores[code])}

    def take(self, chosen: Ints | Mask) -> "Columns":
        names = [field.name for field in fields(self) if field.name != "scores"]
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def observations(self) -> list[Observation]:
        return [
            Observation(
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
            for case, repeat, trial, concurrency, outcome, score, cost, seconds, read, written, effort in zip(
                *(getattr(self, field.name).tolist() for field in fields(self) if field.name != "scores"),
                strict=True,
            )
        ]


class Observations(Sequence[Observation]):
    """Columns that become objects once one is asked for. From then on the objects hold, changes included."""

    def __init__(self, columns: Columns) -> None:
        self.held: Columns | list[Observation] = columns

    def __len__(self) -> int:
        return len(self.held.case if isinstance(self.held, Columns) else self.held)

    def __getitem__(self, index: Any) -> Any:
        return self._objects()[index]

    def __iter__(self) -> Iterator[Observation]:
        return iter(self._objects())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def _objects(self) -> list[Observation]:
        if isinstance(self.held, Columns):
            self.held = self.held.observations()
        return self.held


def columns_of(observations: Sequence[Observation]) -> Columns:
    if isinstance(observations, Observations) and isinstance(observations.held, Columns):
        return observations.held

    def column(name: str, kind: Any) -> Any:
        return np.array([getattr(seen, name) for seen in observations], dtype=kind)

    scores = {id(seen.score): seen.score for seen in observations}
    codes = {identity: code for code, identity in enumerate(scores)}
    return Columns(
        **{name: column(name, np.intp) for name in ("case", "repeat", "trial", "concurrency")},
        **{name: column(name, float) for name in ("cost_usd", "latency_s", "input_tokens", "output_tokens")},
        outcome=np.array([OUTCOME_CODES[seen.outcome] for seen in observations], dtype=np.int8),
        score=np.array([codes[id(seen.score)] for seen in observations], dtype=np.intp),
        scores=list(scores.values()),
        effort=np.fromiter((seen.effort for seen in observations), object, len(observations)),
    )
