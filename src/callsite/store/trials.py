"""Each model's answer to each request, stored once."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any, NamedTuple

from callsite.core.chat import Outcome, Reply, ToolCall, Usage
from callsite.store.database import Database, storable

_USAGE = [field.name for field in fields(Usage)]
_MEASURES = ", ".join(["outcome", "latency_s", "busy_s", "concurrency", "adjustments", "error", *_USAGE])
_INSERT = (
    "INSERT OR REPLACE INTO trials "
    f"(model, request, repeat, created, tool_calls, text, reasoning, {_MEASURES}) "
    f"VALUES ({', '.join('?' * (13 + len(_USAGE)))})"
)
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}


class TrialRow(NamedTuple):
    """A trial without its text, which is all that figures need."""

    id: int
    request: bytes
    repeat: int
    outcome: Outcome
    latency_s: float | None
    busy_s: float | None
    concurrency: int
    adjustments: str | None
    error: str | None
    usage: Usage | None


def save_trial(database: Database, model: bytes, request: bytes, repeat: int, reply: Reply) -> None:
    """Commits at once, so that a crash loses only the calls in flight."""
    calls = json.dumps([asdict(call) for call in reply.tool_calls]) if reply.tool_calls else None
    row = (
        *(model, request, repeat, time.time(), calls, storable(reply.text), storable(reply.reasoning)),
        *(reply.outcome.value, reply.latency_s, reply.busy_s, reply.concurrency),
        *(storable("\n".join(reply.adjustments)) or None, reply.error and storable(reply.error)),
        *(getattr(reply.usage, name, None) for name in _USAGE),
    )
    with database.transaction() as connection:
        connection.execute(_INSERT, row)


def trials_of(database: Database, models: Iterable[bytes]) -> Iterator[TrialRow]:
    """The trials under any of a model's keys. Where two keys hold the same trial, the newer answer wins."""
    keys = list(models)
    with database.transaction() as connection:
        marks = ", ".join("?" * len(keys))
        query = f"SELECT id, request, repeat, {_MEASURES} FROM trials WHERE model IN ({marks})"
        rows: Iterable[Any] = connection.execute(query, keys)
        if len(keys) > 1:
            ranked = sorted(rows, key=lambda row: (_OUTCOMES[row[3]].counts, row[0]))
            rows = {row[1:3]: row for row in ranked}.values()
        for row in rows:
            yield TrialRow._make((*row[:3], _OUTCOMES[row[3]], *row[4:9], _usage(row[9:])))


def read_replies(database: Database, ids: Iterable[int]) -> dict[int, Reply]:
    query = (
        f"SELECT id, text, reasoning, tool_calls, {_MEASURES} FROM trials "
        "WHERE id IN (SELECT value FROM json_each(?))"
    )
    with database.transaction() as connection:
        return {row[0]: _reply(*row[1:]) for row in connection.execute(query, [json.dumps(list(ids))])}


def _reply(text: str, reasoning: str, calls: str | None, outcome: str, *measures: Any) -> Reply:
    latency_s, busy_s, concurrency, adjustments, error = measures[:5]
    return Reply(
        text=text,
        reasoning=reasoning,
        tool_calls=[ToolCall(**call) for call in json.loads(calls)] if calls else (),
        outcome=_OUTCOMES[outcome],
        usage=_usage(measures[5:]),
        error=error,
        adjustments=adjustments.splitlines() if adjustments else (),
        latency_s=latency_s,
        busy_s=busy_s,
        concurrency=concurrency,
    )


@lru_cache(maxsize=65_536)
def _usage(counts: tuple[Any, ...]) -> Usage | None:
    return None if counts[0] is None else Usage(**dict(zip(_USAGE, counts, strict=True)))
