"""Scores, kept apart from trials so that a changed key or scorer costs no calls."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeAlias

from callsite.core.score import Conduct, Score
from callsite.store.database import Database, storable

ScoreKey: TypeAlias = tuple[int, bytes]
"""A trial's id, and the hash of the scorer and case that it was scored by."""


def scores_of(database: Database, models: Iterable[bytes]) -> dict[ScoreKey, Score]:
    query = (
        "SELECT trial, basis, passed, value, reason, conduct, parts "
        "FROM trials JOIN scores ON scores.trial = trials.id WHERE model = ?"
    )
    with database.transaction() as connection:
        return {row[:2]: _score(*row[2:]) for model in models for row in connection.execute(query, [model])}


def save_scores(database: Database, scores: Mapping[ScoreKey, Score]) -> None:
    """A trial that another process has since replaced is passed over."""
    rows = [
        (
            basis,
            s.passed,
            s.value,
            storable(s.reason),
            s.conduct,
            json.dumps(s.parts) if s.parts else None,
            trial,
        )
        for (trial, basis), s in scores.items()
    ]
    with database.transaction() as connection:
        connection.executemany(
            "INSERT OR REPLACE INTO scores SELECT id, ?, ?, ?, ?, ?, ? FROM trials WHERE id = ?", rows
        )


def drop_scores(database: Database, keys: Iterable[ScoreKey]) -> None:
    with database.transaction() as connection:
        connection.executemany("DELETE FROM scores WHERE trial = ? AND basis = ?", keys)


@lru_cache(maxsize=65_536)  # Most scores are alike, so a million trials share a few objects.
def _score(passed: int, value: float, reason: str, conduct: Conduct | None, parts: str | None) -> Score:
    return Score(
        passed=bool(passed), value=value, reason=reason, conduct=conduct, parts=json.loads(parts or "{}")
    )
