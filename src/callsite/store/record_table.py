"""A bulk read of the imported records' measurements, as arrays."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from callsite.core.observations import OUTCOME_CODES, Floats, Ints, Observations
from callsite.core.score import Score
from callsite.store.columns import Selection, read_columns
from callsite.store.database import Database

_MEASURES = ["cost_usd", "latency_s", "input_tokens", "output_tokens"]
_FLAGS = ["passed", "by_key", "local", "rescore"]


class RecordKind(NamedTuple):
    """The fields of `ImportedRecord` that have few distinct values, encoded together."""

    site: str
    model: str
    passed: int | None
    by_key: int | None
    local: int | None
    outcome: str
    error: str | None
    rescore: int


class RecordTable:
    """An entry for each record, in the order that they were first imported."""

    def __init__(self, database: Database) -> None:
        selection = Selection(
            "imported_records",
            numbers={"id": "int64", "repeat": "int64"} | dict.fromkeys(_MEASURES, "float64"),
            coded={
                "kind": {name: int if name in _FLAGS else str for name in RecordKind._fields},
                "case": {"case_id": str},
                "score": {"score": str},
            },
        )
        self._arrays, values = read_columns(database, selection)
        self.kinds = list(map(RecordKind._make, values["kind"]))
        self.kind: Ints = self._arrays["kind"]
        self.id: Ints = self._arrays["id"]
        self.cost_usd: Floats = self._arrays["cost_usd"]
        self._cases = [name for (name,) in values["case"]]
        self._scores = tuple(Score(**json.loads(text)) if text else None for (text,) in values["score"])
        self._outcomes = np.array([OUTCOME_CODES[kind.outcome] for kind in self.kinds], dtype=np.int8)

    def cells(self, site: str) -> Iterator[tuple[str, Ints]]:
        """Each model with records at the site, and its rows."""
        codes = defaultdict(list)
        for code, kind in enumerate(self.kinds):
            if kind.site == site:
                codes[kind.model].append(code)
        rows = np.flatnonzero(np.isin(self.kind, [code for own in codes.values() for code in own]))
        for model, own in codes.items():
            yield model, rows[np.isin(self.kind[rows], own)]

    def places(self, place_of: dict[str, int]) -> Ints:
        """For each record, the index of its case at one site. Meaningless for other sites' records."""
        cases: Ints = self._arrays["case"]
        return np.array([place_of.get(name, -1) for name in self._cases], dtype=np.int32)[cases]

    def in_order(self, rows: Ints, places: Ints) -> Ints:
        return rows[np.lexsort((self._arrays["repeat"][rows], places[rows]))]

    def observations(self, rows: Ints, places: Ints) -> Observations:
        """A record's `trial` is its id, negated."""
        return Observations(
            case=places[rows],
            trial=-self.id[rows],
            concurrency=np.zeros(len(rows), dtype=np.int8),
            outcome=self._outcomes[self.kind[rows]],
            scores=self._scores,
            effort=np.full(len(rows), None),
            **{name: self._arrays[name][rows] for name in ("repeat", "score", *_MEASURES)},
        )
