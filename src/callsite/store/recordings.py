"""Deleting recorded calls from `traffic.db`. Later calls point into the text of earlier ones."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from callsite.store.database import Database
from callsite.store.traffic import count_records

_SIZE = "length(fresh) + length(reply) + length(slices) + 100"
_STILL_NEEDED = """
    WITH gone AS (SELECT value FROM json_each(?) UNION SELECT record FROM shared_text)
    SELECT DISTINCT
        json_extract(value, '$[0]') AS source, json_extract(value, '$[1]'), json_extract(value, '$[2]')
    FROM records, json_each(slices) WHERE records.id NOT IN gone AND source IN gone ORDER BY 1, 2
"""


class RecordingState(NamedTuple):
    deletions: int
    """How often calls were deleted. What a writer remembers of the stored text is void once it changes."""
    over_limit: int
    """The calls that were not recorded, or were deleted, for lack of room."""


def read_state(connection: sqlite3.Connection) -> RecordingState:
    return RecordingState(*connection.execute("SELECT deletions, over_limit FROM recording").fetchone())


def add_over_limit(connection: sqlite3.Connection, calls: int) -> None:
    connection.execute("UPDATE recording SET over_limit = over_limit + ?", [calls])


def read_text(connection: sqlite3.Connection, record: int) -> str:
    """What a call's request was the first to hold. Of a deleted call, only what others need is in place."""
    if row := connection.execute("SELECT fresh FROM records WHERE id = ?", [record]).fetchone():
        return _decoded(row[0])
    text = ""
    query = "SELECT start, text FROM shared_text WHERE record = ? ORDER BY start"
    for start, part in connection.execute(query, [record]):
        text += " " * (start - len(text)) + _decoded(part)
    return text


def site_sizes(connection: sqlite3.Connection) -> dict[str, int]:
    return dict(connection.execute(f"SELECT site, sum({_SIZE}) FROM records GROUP BY site"))


def oldest_records(connection: sqlite3.Connection, site: str, size: float) -> list[int]:
    """As many as take up `size` bytes."""
    ids = []
    for record, own in connection.execute(
        f"SELECT id, {_SIZE} FROM records WHERE site = ? ORDER BY id", [site]
    ):
        ids.append(record)
        if (size := size - own) <= 0:
            break
    return ids


def records_before(connection: sqlite3.Connection, time: float) -> list[int]:
    return [row[0] for row in connection.execute("SELECT id FROM records WHERE time < ?", [time])]


def delete_records(connection: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Of their text, only the passages that the remaining calls also hold are kept."""
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("UPDATE recording SET deletions = deletions + 1")
    listed = [json.dumps(ids)]
    needed = connection.execute(_STILL_NEEDED, listed)
    kept = []
    for source, slices in groupby(needed.fetchall(), key=lambda row: row[0]):
        text = read_text(connection, source)
        for start, end in _joined([(start, start + length) for _, start, length in slices]):
            kept.append((source, start, text[start:end].encode("utf-8", "surrogatepass")))
    connection.execute("DELETE FROM shared_text")
    connection.executemany("INSERT INTO shared_text VALUES (?, ?, ?)", kept)
    connection.execute("DELETE FROM records WHERE id IN (SELECT value FROM json_each(?))", listed)


def empty_journal(connection: sqlite3.Connection) -> None:
    """Deleted text stays in the write-ahead log until then."""
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def forget_records(database: Database) -> int:
    """Deletes every recording, and leaves none of their text in the file or its journal."""
    with database.transaction() as connection:
        connection.execute("PRAGMA secure_delete = ON")
        deleted = sum(count_records(connection).values())
        connection.execute("DELETE FROM records")
        connection.execute("DELETE FROM shared_text")
        connection.execute("UPDATE recording SET deletions = deletions + 1, over_limit = 0")
    with database.transaction() as connection:
        connection.execute("VACUUM")
        empty_journal(connection)
    return deleted


def _joined(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """`spans` are in the order of their starts."""
    start, end = spans[0]
    for first, last in spans[1:]:
        if first > end:
            yield start, end
            start = first
        end = max(end, last)
    yield start, end


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
