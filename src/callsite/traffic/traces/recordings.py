"""Reading the calls that a gateway on another machine recorded, from a copy of its traffic.db."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from callsite.core.record import CallRecord
from callsite.store.traffic import MIGRATIONS, read_sites, record_ids
from callsite.traffic.records import read_records
from callsite.traffic.traces.traced import Skipped

_SQLITE = b"SQLite format 3\0"


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def recorded_rows(path: Path) -> Iterator[tuple[str, CallRecord | Skipped]]:
    """A call keeps its site only where a client or the user named that. The rest are grouped afresh."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            names = {site.id: site.name for site in read_sites(connection)}
            if connection.execute("PRAGMA user_version").fetchone()[0] != len(MIGRATIONS):
                fix = "Use the same version on both machines, and run `callsite sites` there first"
                yield "its start", Skipped(f"another version of callsite recorded it. {fix}")
                return
            for number, call in enumerate(read_records(connection, record_ids(connection)), 1):
                yield f"call {number}", replace(call, site=names.get(call.site or "", call.site))
    except sqlite3.Error as error:
        yield (
            "its end",
            Skipped(f"it is not a whole traffic.db ({error}). Stop that gateway, and copy it again"),
        )
