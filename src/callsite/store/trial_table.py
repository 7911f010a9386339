"""Bulk reads of trials' measurements and stored scores, as arrays."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from callsite.core.observations import COUNTED, OUTCOME_CODES, Floats, Ints
from callsite.core.score import Score
from callsite.store.columns import Selection, read_columns
from callsite.store.database import Database

_TOKENS = [f"{name}_tokens" for name in ("input", "output", "cache_read", "cache_write", "cache_write_1h")]
_MEASURES = ["latency_s", "busy_s", *_TOKENS]


class Hashes:
    """The distinct hashes of a column, numbered."""

    def __init__(self, rows: Sequence[tuple[bytes, ...]]) -> None:
        self.values = [value for (value,) in rows]
        self._numbers = {value: number for number, value in enumerate(self.values)}

    def look_up(self, values: Sequence[bytes]) -> Ints:
        """Unknown ones all get the next unused number."""
        return np.fromiter(map(self._numbers.get, values, repeat(len(self.values))), np.int32, len(values))


class TrialKind(NamedTuple):
    """The columns that have few distinct values, encoded together."""

    outcome: int
    adjustments_json: str | None
    error: str | None
    steps: str | None
    fees: str | None


@dataclass(frozen=True, kw_only=True)
class TrialTable:
    """An entry for each trial, in the order that they were stored. NaN stands for null."""

    kinds: Sequence[TrialKind]
    models: Hashes
    requests: Hashes
    kind: Ints
    model: Ints
    request: Ints
    id: Ints
    repeat: Ints
    concurrency: Ints
    latency_s: Floats
    busy_s: Floats
    input_tokens: Floats
    output_tokens: Floats
    cache_read_tokens: Floats
    cache_write_tokens: Floats
    cache_write_1h_tokens: Floats

    def rows_of(self, keys: Sequence[bytes]) -> Ints:
        """One model's trials, by request and repeat. Where two keys hold a trial, the newer answer wins."""
        rows = np.flatnonzero(np.isin(self.model, self.models.look_up(keys), kind="sort"))
        rows = rows[np.lexsort((COUNTED[self.outcomes(rows)], self.repeat[rows], self.request[rows]))]
        last = np.ones(len(rows), dtype=bool)
        last[:-1] = (np.diff(self.request[rows]) != 0) | (np.diff(self.repeat[rows]) != 0)
        return rows[last]

    def outcomes(self, rows: Ints) -> Ints:
        return self._kind_outcomes[self.kind[rows]]

    @cached_property
    def _kind_outcomes(self) -> Ints:
        return np.array([kind.outcome for kind in self.kinds], dtype=np.int8)


def read_trials(database: Database, models: Sequence[bytes]) -> TrialTable:
    wanted = ", ".join(f"x'{model.hex()}'" for model in models)
    selection = Selection(
        "trials",
        numbers={"id": "int64", "repeat": "int32", "concurrency": "int32"}
        | dict.fromkeys(_MEASURES, "float64"),
        coded={
            "kind": dict.fromkeys(TrialKind._fields, str),
            "model": {"model": bytes},
            "request": {"request": bytes},
        },
        where=f"model IN ({wanted})",
    )
    arrays, values = read_columns(database, selection)
    for name in _MEASURES:
        arrays[name][arrays[name] < 0] = np.nan  # A user's own provider may give -1 for unknown.
    return TrialTable(
        kinds=[TrialKind(OUTCOME_CODES[outcome], *rest) for outcome, *rest in values["kind"]],
        models=Hashes(values["model"]),
        requests=Hashes(values["request"]),
        **arrays,
    )


class ScoreTable:
    """Every stored score."""

    def __init__(self, database: Database) -> None:
        score = {"passed": int, "value": float, "reason": str, "conduct": str, "parts": str}
        selection = Selection("scores", {"trial": "int64"}, {"basis": {"basis": bytes}, "score": score})
        arrays, values = read_columns(database, selection)
        self._bases = Hashes(values["basis"])
        self._width = len(values["basis"]) + 1  # The last number stands for any basis that is not stored.
        keys = arrays["trial"] * self._width + arrays["basis"]
        order = np.argsort(keys, kind="stable")
        # A sentinel at the end keeps a search for a key above all others in bounds.
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._codes = np.append(arrays["score"][order] + 1, np.int32(0))
        self._found = np.zeros(len(self._keys), dtype=bool)
        self.scores: list[Score | None] = [None, *(_score(*fields) for fields in values["score"])]

    def numbered(self, bases: Sequence[bytes]) -> Ints:
        """Hashes of scorer and case, as `find` takes them."""
        return self._bases.look_up(bases)

    def find(self, trials: Ints, bases: Ints) -> Ints:
        """For each trial, an index into `scores`: 0 where none is stored on that basis."""
        keys = trials * self._width + bases
        places = np.searchsorted(self._keys, keys)
        found = self._keys[places] == keys
        self._found[places[found]] = True
        return np.where(found, self._codes[places], 0)

    def outdated(self, trials: Ints) -> Iterator[tuple[int, bytes]]:
        """The stored scores of these trials that `find` never returned."""
        owners, bases = np.divmod(self._keys[:-1][~self._found[:-1]], self._width)
        theirs, known = np.isin(owners, trials), self._bases.values
        return zip(map(int, owners[theirs]), map(known.__getitem__, bases[theirs]), strict=True)


def _score(passed: int, value: float, reason: str, conduct: Any, parts: str | None) -> Score:
    return Score(
        passed=bool(passed),
        value=value,
        reason=reason,
        conduct=conduct,
        parts=json.loads(parts) if parts else {},
    )
