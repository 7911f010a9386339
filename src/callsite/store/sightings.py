"""The calls that `traffic.db` has counted, as hashes, so that another report of one is recognised."""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

from callsite.store.traffic import insert_rows


@dataclass(slots=True, eq=False)
class Sighting:
    """One call, as one or more sources reported it."""

    time: float
    minute: int | None
    """None if its source gave no time."""
    content: int
    """A checksum of its prompt and its reply."""
    response: int | None
    """A hash of the provider's id for the reply."""
    sources: str
    """A token for each that has reported it."""
    rank: int
    """How complete the report is that was counted."""
    site: str | None
    """Its site's name, unless that is discovered."""
    model: str
    cause: str | None
    tally: str | None = None
    """JSON: what a trace added to the counts, which a better report takes back."""
    record: int | None = None
    id: int | None = None


_COLUMNS = [each.name for each in fields(Sighting)]
_values = attrgetter(*_COLUMNS)
_CANDIDATES = f"""
    SELECT {", ".join(_COLUMNS)} FROM sightings WHERE id IN (
        SELECT sightings.id FROM json_each(?) AS wanted CROSS JOIN sightings
        ON minute = json_extract(value, '$[0]') AND content = json_extract(value, '$[1]')
        WHERE NOT instr(sources, json_extract(value, '$[2]'))
        UNION SELECT id FROM sightings WHERE response IN (SELECT value FROM json_each(?))
    )
"""


def has_traced(connection: sqlite3.Connection, first: int, last: int) -> bool:
    """Whether any call of these minutes is known only from traces."""
    query = "SELECT 1 FROM sightings WHERE tally IS NOT NULL AND minute BETWEEN ? AND ? LIMIT 1"
    return connection.execute(query, (first, last)).fetchone() is not None


def read_candidates(
    connection: sqlite3.Connection, wanted: Collection[tuple[int, int, str]], responses: Collection[int]
) -> list[Sighting]:
    """Those with one of the responses, or with a wanted minute and content but not its source."""
    rows = connection.execute(_CANDIDATES, (json.dumps(list(wanted)), json.dumps(list(responses))))
    return [Sighting(*row) for row in rows]


def save_sightings(connection: sqlite3.Connection, sightings: Sequence[Sighting]) -> None:
    insert_rows(connection, f"REPLACE INTO sightings ({', '.join(_COLUMNS)})", list(map(_values, sightings)))


def keep_latest(connection: sqlite3.Connection, calls: int) -> None:
    connection.execute("DELETE FROM sightings WHERE id <= (SELECT max(id) FROM sightings) - ?", [calls])
