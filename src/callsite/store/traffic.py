"""`.callsite/traffic.db`: the gateway's sites, counts and recordings. Only recordings hold any text."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from callsite.store.database import Database, storable

# Each migration makes the next version; one that has been released never changes.
MIGRATIONS = [
    """
    CREATE TABLE sites (
        id TEXT PRIMARY KEY,
        name TEXT,                -- the user's; merged sites share one
        constant TEXT NOT NULL,   -- JSON: hashes of the template's sentences
        has_slot INTEGER NOT NULL,
        evidence INTEGER NOT NULL
    );
    CREATE TABLE counts (
        site TEXT NOT NULL,       -- an id in sites, or the name that the client gave; '' for shadow calls
        day TEXT NOT NULL,
        model TEXT NOT NULL,
        calls INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        uncounted INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL,
        first REAL NOT NULL,
        last REAL NOT NULL,
        PRIMARY KEY (site, day, model)
    ) WITHOUT ROWID;
    -- Sums over pairs of calls in a row: their characters, and those that repeat after the first change.
    CREATE TABLE overlap (
        site TEXT PRIMARY KEY, pairs INTEGER NOT NULL, length INTEGER NOT NULL, stranded INTEGER NOT NULL
    );
    CREATE TABLE records (
        id INTEGER PRIMARY KEY,
        site TEXT NOT NULL,
        time REAL NOT NULL,
        model TEXT,
        status INTEGER NOT NULL,
        slices TEXT NOT NULL,     -- JSON: the request, as [record, start, length] of records' fresh text
        reply TEXT NOT NULL,      -- JSON
        fresh BLOB NOT NULL       -- UTF-8: what no earlier request held
    );
    CREATE INDEX records_by_site ON records (site);
    -- Cases that have been written once, so that those the user deleted do not come back.
    CREATE TABLE offered (site TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (site, id)) WITHOUT ROWID;
    CREATE TABLE shadow (
        site TEXT NOT NULL,
        basis TEXT NOT NULL,      -- hash of the candidate's settings and the scorer
        served TEXT NOT NULL,     -- the model whose answers it is compared with
        result TEXT NOT NULL,
        calls INTEGER NOT NULL,
        cost REAL,
        PRIMARY KEY (site, basis, served, result)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE records ADD COLUMN asked TEXT;   -- the model's name as the client sent it
    ALTER TABLE records ADD COLUMN own TEXT;     -- the model that this means; NULL for the reference
    ALTER TABLE records ADD COLUMN beside TEXT;  -- if the config lacks it, a model there on the same server
    CREATE TABLE unfollowed (
        site TEXT PRIMARY KEY,
        route TEXT NOT NULL,      -- hash of the route, so that a new plan starts afresh
        why TEXT NOT NULL
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE traced (key BLOB PRIMARY KEY) WITHOUT ROWID;  -- hashes of the ids of imported calls
    -- The part of counts' cost that was imported, and so was not spent through the gateway.
    CREATE TABLE traced_cost (day TEXT PRIMARY KEY, cost REAL NOT NULL) WITHOUT ROWID;
    CREATE TABLE recording (deletions INTEGER NOT NULL, over_limit INTEGER NOT NULL);  -- one row
    INSERT INTO recording VALUES (0, 0);
    -- The passages of deleted records' fresh text that other records point to.
    CREATE TABLE shared_text (record INTEGER NOT NULL, start INTEGER NOT NULL, text BLOB NOT NULL);
    CREATE INDEX shared_text_by_record ON shared_text (record, start);
    """,
    """
    CREATE TABLE audits (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON: see store/audits.py
    INSERT INTO audits
    SELECT 'shadow/' || site || '/' || basis || '/' || served, json_object(
        'results', json_group_object(result, calls),
        'cost', CASE WHEN count(cost) = count(*) THEN sum(cost) END
    ) FROM shadow GROUP BY site, basis, served;
    DROP TABLE shadow;
    """,
    """
    CREATE TABLE sightings (  -- see store/sightings.py
        id INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        minute INTEGER,
        content INTEGER NOT NULL,
        response INTEGER,
        sources TEXT NOT NULL,
        rank INTEGER NOT NULL,
        site TEXT,
        model TEXT NOT NULL,
        cause TEXT,
        tally TEXT,
        record INTEGER
    );
    CREATE INDEX sightings_by_content ON sightings (minute, content);
    CREATE INDEX sightings_by_response ON sightings (response) WHERE response IS NOT NULL;
    CREATE INDEX sightings_in_traces ON sightings (minute) WHERE tally IS NOT NULL;
    """,
]

SHADOW = ""
"""The site that the cost of shadows and audits is counted under."""
_REPLACED = "''"
"""In SQL, the site of a recording that a fuller one has replaced. Others may still point into its text."""


def open_traffic_store(folder: Path, *, create: bool) -> Database:
    return Database(folder, create=create, name="traffic.db", migrations=MIGRATIONS)


@dataclass(slots=True)
class Tally:
    calls: int = 0
    failed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    uncounted: int = 0
    """Answers that came with no token counts."""
    cost: float = 0.0
    unpriced: int = 0
    """Answers whose cost is unknown."""
    first: float = inf
    last: float = 0.0

    def add(self, other: "Tally", sign: int = 1) -> None:
        self.calls += sign * other.calls
        self.failed += sign * other.failed
        self.input_tokens += sign * other.input_tokens
        self.output_tokens += sign * other.output_tokens
        self.uncounted += sign * other.uncounted
        self.cost += sign * other.cost
        self.unpriced += sign * other.unpriced
        self.first = min(self.first, other.first)
        self.last = max(self.last, other.last)


Tallies: TypeAlias = dict[tuple[str, str], Tally]
"""By day and model."""

_SUMS = ", ".join(f"{each.name} = {each.name} + excluded.{each.name}" for each in fields(Tally)[:-2])
_ADDING = (
    f"ON CONFLICT DO UPDATE SET {_SUMS}, first = min(first, excluded.first), last = max(last, excluded.last)"
)
_COLUMNS = ", ".join(each.name for each in fields(Tally))


class SiteRow(NamedTuple):
    id: str
    name: str | None
    constant: list[int]
    has_slot: bool
    evidence: int


def read_sites(connection: sqlite3.Connection) -> list[SiteRow]:
    rows = connection.execute("SELECT * FROM sites ORDER BY rowid")
    return [SiteRow(row[0], row[1], json.loads(row[2]), bool(row[3]), row[4]) for row in rows]


def save_site(connection: sqlite3.Connection, site: SiteRow) -> None:
    """A site that the user has named in the meantime stays as it is."""
    connection.execute(
        "INSERT INTO sites VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET constant = excluded.constant, "
        "has_slot = excluded.has_slot, evidence = excluded.evidence WHERE name IS NULL",
        (site.id, site.name, json.dumps(site.constant), site.has_slot, site.evidence),
    )


def name_sites(connection: sqlite3.Connection, ids: Iterable[str], name: str | None) -> None:
    connection.executemany("UPDATE sites SET name = ? WHERE id = ?", [(name, each) for each in ids])


def retire_site(connection: sqlite3.Connection, site: str, heir: str) -> None:
    if connection.execute("SELECT 1 FROM sites WHERE id = ? AND name IS NOT NULL", [site]).fetchone():
        return
    connection.execute(
        f"INSERT INTO counts SELECT ?, day, model, {_COLUMNS} FROM counts WHERE site = ? {_ADDING}",
        (heir, site),
    )
    connection.execute("UPDATE records SET site = ? WHERE site = ?", (heir, site))
    for table, column in (("counts", "site"), ("overlap", "site"), ("sites", "id")):
        connection.execute(f"DELETE FROM {table} WHERE {column} = ?", [site])


def calls_by_site(connection: sqlite3.Connection) -> list[tuple[str, int]]:
    """The most recently called last."""
    query = "SELECT site, sum(calls) FROM counts GROUP BY site ORDER BY max(last)"
    return connection.execute(query).fetchall()


def add_counts(connection: sqlite3.Connection, site: str, tallies: Tallies) -> None:
    rows = [(site, *key, *astuple(tally)) for key, tally in tallies.items()]
    connection.executemany(f"INSERT INTO counts VALUES ({', '.join('?' * 12)}) {_ADDING}", rows)


def read_counts(connection: sqlite3.Connection) -> Iterator[tuple[str, str, str, Tally]]:
    for row in connection.execute("SELECT * FROM counts"):
        yield row[0], row[1], row[2], Tally(*row[3:])


def spent_on(connection: sqlite3.Connection, day: str) -> float:
    """Through the gateway."""
    counted, traced = (
        connection.execute(f"SELECT total(cost) FROM {table} WHERE day = ?", [day]).fetchone()[0]
        for table in ("counts", "traced_cost")
    )
    return max(float(counted - traced), 0.0)


def unseen_traces(connection: sqlite3.Connection, keys: Iterable[bytes]) -> list[bytes]:
    query = "SELECT 1 FROM traced WHERE key = ?"
    return [key for key in keys if not connection.execute(query, [key]).fetchone()]


def add_traced(
    connection: sqlite3.Connection, keys: Iterable[bytes], spent: Iterable[tuple[str, float]]
) -> None:
    """`spent` is each call's day and cost."""
    connection.executemany("INSERT OR IGNORE INTO traced VALUES (?)", [(key,) for key in keys])
    connection.executemany(
        "INSERT INTO traced_cost VALUES (?, ?) ON CONFLICT DO UPDATE SET cost = cost + excluded.cost", spent
    )


def add_overlap(connection: sqlite3.Connection, site: str, length: int, stranded: int) -> None:
    connection.execute(
        "INSERT INTO overlap VALUES (?, 1, ?, ?) ON CONFLICT DO UPDATE SET pairs = pairs + 1, "
        "length = length + excluded.length, stranded = stranded + excluded.stranded",
        (site, length, stranded),
    )


def read_overlap(connection: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    return {row[0]: row[1:] for row in connection.execute("SELECT site, length, stranded FROM overlap")}


class RecordRow(NamedTuple):
    id: int
    site: str
    time: float
    model: str | None
    status: int
    slices: str
    reply: str
    fresh: bytes
    asked: str | None = None
    own: str | None = None
    beside: str | None = None


def next_record_id(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) + 1 FROM records").fetchone()[0])


def add_records(connection: sqlite3.Connection, rows: Sequence[RecordRow]) -> None:
    insert_rows(connection, "INSERT INTO records", rows)


def insert_rows(connection: sqlite3.Connection, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
    # Many rows a statement: each statement hands the interpreter's lock to the event loop and waits for it.
    for start in range(0, len(rows), 100):
        batch = rows[start : start + 100]
        marks = ", ".join([f"({', '.join('?' * len(batch[0]))})"] * len(batch))
        connection.execute(f"{statement} VALUES {marks}", [value for row in batch for value in row])


def move_records(connection: sqlite3.Connection, ids: Sequence[int], site: str) -> None:
    query = (
        f"UPDATE records SET site = ? WHERE id IN (SELECT value FROM json_each(?)) AND site != {_REPLACED}"
    )
    connection.execute(query, (site, json.dumps(ids)))


def mark_replaced(connection: sqlite3.Connection, record: int, time: float) -> None:
    """After a deletion, its id may have gone to a call of another time."""
    connection.execute(f"UPDATE records SET site = {_REPLACED} WHERE id = ? AND time = ?", (record, time))


def count_records(connection: sqlite3.Connection) -> dict[str, int]:
    return dict(
        connection.execute(f"SELECT site, count(*) FROM records WHERE site != {_REPLACED} GROUP BY site")
    )


def record_ids(connection: sqlite3.Connection, sites: Sequence[str] | None = None) -> list[int]:
    """By default, of every site."""
    sites = list(count_records(connection)) if sites is None else sites
    query = "SELECT id FROM records WHERE site IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [row[0] for row in connection.execute(query, [json.dumps(sites)])]


class Asker(NamedTuple):
    """Which model a recorded call asked for, and which answered."""

    id: int
    asked: str | None
    own: str | None
    beside: str | None
    model: str | None
    status: int


def read_askers(connection: sqlite3.Connection, sites: Sequence[str]) -> list[Asker]:
    columns = ", ".join(Asker._fields)
    query = f"SELECT {columns} FROM records WHERE site IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [Asker(*row) for row in connection.execute(query, [json.dumps(sites)])]


def save_unfollowed(connection: sqlite3.Connection, routes: Mapping[str, tuple[str, str]]) -> None:
    connection.execute("DELETE FROM unfollowed")
    rows = [(site, digest, storable(why)) for site, (digest, why) in routes.items()]
    connection.executemany("INSERT INTO unfollowed VALUES (?, ?, ?)", rows)


def read_unfollowed(connection: sqlite3.Connection, digests: Mapping[str, str]) -> dict[str, str]:
    """By site, why its route is not followed. What was said of an earlier route is left out."""
    rows = connection.execute("SELECT site, route, why FROM unfollowed")
    return {site: why for site, digest, why in rows if digests.get(site) == digest}


def read_record(connection: sqlite3.Connection, record: int) -> RecordRow | None:
    row: Any = connection.execute("SELECT * FROM records WHERE id = ?", [record]).fetchone()
    return RecordRow(*row) if row else None


def read_offered(connection: sqlite3.Connection, site: str) -> set[str]:
    return {row[0] for row in connection.execute("SELECT id FROM offered WHERE site = ?", [site])}


def add_offered(connection: sqlite3.Connection, site: str, ids: Iterable[str]) -> None:
    connection.executemany("INSERT OR IGNORE INTO offered VALUES (?, ?)", [(site, each) for each in ids])


def used_bytes(connection: sqlite3.Connection) -> int:
    """Without the sightings, which have their own limit, at the least that one takes."""
    query = (
        "SELECT (page_count - freelist_count) * page_size "
        "- 70 * coalesce((SELECT max(id) FROM sightings) - (SELECT min(id) FROM sightings), 0) "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(connection.execute(query).fetchone()[0])
