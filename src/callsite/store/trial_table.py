"""The measures and the stored scores of many trials at once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from callsite.core.columns import COUNTED, OUTCOME_CODES, Floats, Ints
from callsite.core.score import Score
from callsite.store.bulk import Codes, Kinds, numbers, read_arrays, whole_numbers
from callsite.store.database import Database


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What many trials have in common."""

    model: bytes
    outcome: int
    adjustments: str | None
    error: str | None
    steps: str | None


@dataclass(frozen=True, kw_only=True)
class TrialTable:
    """An entry for each trial, in the order that they were stored. NaN stands for null."""

    kinds: Sequence[Kind]
    kind: Ints
    id: Ints
    request: Ints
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
        rows = np.flatnonzero(np.array([kind.model in keys for kind in self.kinds], dtype=bool)[self.kind])
        rows = rows[np.lexsort((COUNTED[self.outcomes(rows)], self.repeat[rows], self.request[rows]))]
        last = np.ones(len(rows), dtype=bool)
        last[:-1] = (np.diff(self.request[rows]) != 0) | (np.diff(self.repeat[rows]) != 0)
        return rows[last]

    def outcomes(self, rows: Ints) -> Ints:
        used, places = np.unique(self.kind[rows], return_inverse=True)
        return np.array([self.kinds[code].outcome for code in used.tolist()], dtype=np.int8)[places]


def read_trials(database: Database, models: Sequence[bytes], requests: Codes[bytes]) -> TrialTable:
    seldom = {"repeat": 0, "cache_write_tokens": 0, "cache_write_1h_tokens": 0}
    kinds = Kinds("model", outcome="answered", adjustments=None, error=None, steps=None, **seldom)
    measures = ("latency_s", "busy_s", "input_tokens", "output_tokens", "cache_read_tokens")
    readers = {
        "kind": kinds.reader,
        "request": (["request"], requests.read),
        **{name: whole_numbers(name) for name in ("id", "concurrency")},
        **{name: numbers(name) for name in measures},
    }
    # The index would visit the table in the order of a hash, which is several times slower than a scan.
    source = f"trials NOT INDEXED WHERE model IN ({', '.join('?' * len(models))}) ORDER BY id"
    with database.transaction() as connection:
        arrays = read_arrays(connection, readers, source, models)
    found = list(kinds)
    for name in seldom:
        values = [kind.pop(name) for kind in found]
        arrays[name] = np.array(values, dtype=np.int64 if name == "repeat" else np.float64)[arrays["kind"]]
    return TrialTable(
        kinds=[Kind(outcome=OUTCOME_CODES[kind.pop("outcome")], **kind) for kind in found], **arrays
    )


class ScoreTable:
    """Every stored score. `bases` numbers the hashes of scorer and case."""

    def __init__(self, database: Database, bases: Codes[bytes]) -> None:
        distinct = Kinds("value", "conduct", passed=1, reason="", parts=None)
        readers = {
            "trial": whole_numbers("trial"),
            "basis": (["basis"], bases.read),
            "score": distinct.reader,
        }
        with database.transaction() as connection:
            arrays = read_arrays(connection, readers, "scores")
        self._bases = bases
        self._width = len(bases)
        keys = arrays["trial"] * self._width + arrays["basis"]
        order = np.argsort(keys, kind="stable")
        # One more entry at the end, which nothing matches, is where a search for too high a key lands.
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._codes = np.append(arrays["score"][order] + 1, np.int32(0))
        self._found = np.zeros(len(self._keys), dtype=bool)
        self.scores: list[Score | None] = [None, *(_score(**fields) for fields in distinct)]

    def find(self, trials: Ints, bases: Ints) -> Ints:
        """For each trial, an index into `scores`: 0 where none is stored on that basis."""
        keys = trials * self._width + bases
        places = np.searchsorted(self._keys, keys)
        found = self._keys[places] == keys
        self._found[places[found]] = True
        return np.where(found, self._codes[places], 0)

    def outdated(self, trials: Ints) -> list[tuple[int, bytes]]:
        """The stored scores of these trials that no one asked for."""
        owners, bases = np.divmod(self._keys[:-1][~self._found[:-1]], max(self._width, 1))
        theirs, hashes = np.isin(owners, trials), list(self._bases)
        return [
            (n, hashes[code]) for n, code in zip(owners[theirs].tolist(), bases[theirs].tolist(), strict=True)
        ]


def _score(passed: int, value: float, reason: str, conduct: Any, parts: str | None) -> Score:
    return Score(
        passed=bool(passed),
        value=value,
        reason=reason,
        conduct=conduct,
        parts=json.loads(parts) if parts else {},
    )
