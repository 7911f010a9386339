"""Reading a table's columns into arrays, without keeping an object for each row."""

import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from callsite.store.database import Database, StoreError

ROWS_AT_ONCE = 16_384
MANY_ROWS = 50_000
"""From this many, a process that reads with Arrow is worth starting."""


class Selection(NamedTuple):
    table: str
    numbers: dict[str, str]
    """Each column's numpy type. Null becomes NaN."""
    coded: dict[str, dict[str, type]]
    """Named groups of columns, with their Python types. Each group is dictionary-encoded as one."""
    where: str = "1"

    @property
    def types(self) -> dict[str, type]:
        numbers = {name: float if kind.startswith("float") else int for name, kind in self.numbers.items()}
        return numbers | {name: kind for group in self.coded.values() for name, kind in group.items()}

    @property
    def query(self) -> str:
        return f"SELECT {', '.join(self.types)} FROM {self.table} NOT INDEXED WHERE {self.where}"


class Columns(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    """In the order of the table's primary key. A coded group's array holds indices into its `values`."""
    values: dict[str, list[tuple[Any, ...]]]
    """Each coded group's distinct rows, in the order that they first appear."""


def read_columns(database: Database, selection: Selection) -> Columns:
    """All from one snapshot, even while a run is writing."""
    with database.transaction() as connection:
        is_large = connection.execute(f"SELECT 1 FROM {selection.table} LIMIT {MANY_ROWS}, 1").fetchall()
    return (_with_arrow(database, selection) if is_large else None) or _by_rows(database, selection)


def _with_arrow(database: Database, selection: Selection) -> Columns | None:
    """None if the reader cannot work here, as on a full disk. Reading by rows explains a damaged store.

    Arrow's driver has its own copy of SQLite, and two copies in one process release each other's locks,
    which can corrupt the store. So it gets a process to itself.
    """
    command = [sys.executable, "-P", "-m", "callsite.store.arrow_reader"]
    job = pickle.dumps((database.path.absolute(), selection))
    try:
        with tempfile.TemporaryFile() as output:
            status = subprocess.run(command, input=job, stdout=output, stderr=subprocess.DEVNULL).returncode
            if status not in (0, 1):
                raise StoreError(
                    f"{database.path}: the process that read it was stopped (status {status}). "
                    "Check free memory, then try again. The store was not changed."
                )
            output.seek(0)
            return None if status else pickle.load(output)
    except OSError:
        return None


def _by_rows(database: Database, selection: Selection) -> Columns:
    parts: dict[str, list[NDArray[Any]]] = {name: [np.empty(0, np.int32)] for name in selection.coded}
    parts |= {name: [np.empty(0, kind)] for name, kind in selection.numbers.items()}
    codes = {name: defaultdict[tuple[Any, ...], int](count().__next__) for name in selection.coded}
    with database.transaction() as connection:
        cursor = connection.execute(selection.query)
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            batch = dict(zip(selection.types, zip(*rows, strict=True), strict=True))
            for name, kind in selection.numbers.items():
                parts[name].append(np.array(batch[name], kind))
            for name, group in selection.coded.items():
                values = zip(*map(batch.__getitem__, group), strict=True)
                parts[name].append(np.fromiter(map(codes[name].__getitem__, values), np.int32))
    return Columns(
        {name: np.concatenate(each) for name, each in parts.items()},
        {name: list(each) for name, each in codes.items()},
    )
