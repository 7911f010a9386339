import subprocess
import sys
from contextlib import closing
from math import isnan

import pytest

from callsite.store import columns
from callsite.store.columns import MANY_ROWS, Selection, read_columns
from callsite.store.database import Database, StoreError

TABLE = (
    "CREATE TABLE t (id INTEGER PRIMARY KEY, hash BLOB, a TEXT, flag INTEGER, n INTEGER, x REAL, no TEXT);"
)
SELECTION = Selection(
    "t",
    numbers={"id": "int64", "n": "float64", "x": "float64"},
    coded={"hash": {"hash": bytes}, "kind": {"a": str, "no": str, "flag": int}},
    where="id != 7",
)
HASHES = [bytes(16), b"a" + bytes(15), b"\xff" * 16]
TEXTS = ["", None, "ok", "null", '["ok"]', "0", "a\x00b", "it's", "a\nb\u2028", "é😀"]
AMOUNTS = [0.0, None, 0.1, 1e-300, 1 / 3, 1e15, 2.0]


def rows(count):
    """The first half is null wherever it may be, so no column's type shows in the first batch."""
    for n in range(count):
        rest = (TEXTS[n % 10], [None, 0, 1][n % 3], n**3 if n % 4 else None, AMOUNTS[n % 7])
        yield (2 * n + 1, HASHES[n % 3], *(rest if n > count // 2 else [None] * 4), None)


@pytest.fixture
def stored(tmp_path):
    folder = tmp_path / "50% of a #folder?"
    folder.mkdir()
    with closing(Database(folder, create=True, migrations=[TABLE])) as database:

        def fill(count):
            with database.transaction() as connection:
                connection.executemany("INSERT INTO t VALUES (?,?,?,?,?,?,?)", rows(count))
            return database

        yield fill


def assert_holds(read, count):
    arrays, values = read
    found = zip(*(arrays[name].tolist() for name in ("id", "hash", "kind", "n", "x")), strict=True)
    wanted = [(id, (hash,), (a, no, flag), n, x) for id, hash, a, flag, n, x, no in rows(count) if id != 7]
    assert [
        (id, values["hash"][hash], values["kind"][kind], *(None if isnan(each) else each for each in numbers))
        for id, hash, kind, *numbers in found
    ] == wanted
    assert values["kind"] == list(dict.fromkeys(row[2] for row in wanted))


@pytest.mark.parametrize("count", [0, 500])
def test_a_small_table_comes_back_exactly_and_in_order_with_no_process(stored, count, monkeypatch):
    monkeypatch.delattr(columns, "_with_arrow")
    assert_holds(read_columns(stored(count), SELECTION), count)


def test_a_large_table_comes_back_exactly_and_in_order_through_arrow(stored, monkeypatch):
    monkeypatch.delattr(columns, "_by_rows")
    database = stored(MANY_ROWS + 1)
    assert_holds(read_columns(database, SELECTION), MANY_ROWS + 1)
    assert_holds(read_columns(database, SELECTION._replace(where="0")), 0)


def test_reading_a_large_table_keeps_this_processs_locks(stored):
    """Without them, the next program to close the store would delete the log that we are writing to."""
    database = stored(MANY_ROWS + 1)
    read_columns(database, SELECTION)
    visit = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT 1 FROM t'); c.close()"
    subprocess.run([sys.executable, "-c", visit, database.path], check=True)
    assert database.path.with_name("store.db-wal").exists()


def test_a_large_table_is_still_read_with_nowhere_to_write(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert_holds(read_columns(stored(MANY_ROWS + 1), SELECTION), MANY_ROWS + 1)


def test_damage_to_a_large_table_is_explained(stored):
    database = stored(2 * MANY_ROWS)
    database.close()
    with database.path.open("r+b") as file:
        file.seek(-8192, 2)
        file.write(b"\xff" * 8192)
    reopened = Database(database.path.parents[1], create=False, migrations=[TABLE])
    with closing(reopened), pytest.raises(StoreError, match="Restore it from a backup"):
        read_columns(reopened, SELECTION)
