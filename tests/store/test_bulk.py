from contextlib import closing
from math import isnan
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from callsite.store import bulk
from callsite.store.database import Database

TEXTS = st.sampled_from([None, "", "ok", "null", '["ok"]', "0", "a\x00b", "it's", "a\nb\u2028"]) | st.text()
COUNTS = st.none() | st.integers(0, 10**15)
AMOUNTS = st.sampled_from([None, 0.0]) | st.floats(1e-12, 1e9)
HASHES = st.sampled_from([bytes(16), b"a" + bytes(15)]) | st.binary(min_size=16, max_size=16)
TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, hash BLOB, a TEXT, b TEXT, n INTEGER, x REAL);"


def known(values):
    return [None if isnan(value) else value for value in values.tolist()]


@given(
    st.dictionaries(st.integers(1, 4 * bulk.ROWS_AT_ONCE), st.tuples(HASHES, TEXTS, TEXTS, COUNTS, AMOUNTS))
)
def test_every_value_comes_back_exactly_and_in_order(rows):
    rows |= {bulk.ROWS_AT_ONCE: (bytes(16), "", "ok", None, 0.1)}
    hashes, texts, kinds = bulk.Codes(), bulk.Codes(), bulk.Kinds(["a"], {"b": "ok", "n": None})
    readers = {
        "id": bulk.whole_numbers("id"),
        "hash": bulk.hashes("hash", hashes),
        "a": bulk.texts("a", texts),
        "kind": kinds.reader,
        "n": bulk.counts("n"),
        "x": bulk.amounts("x"),
    }
    with closing(Database(Path("nowhere"), create=False, migrations=[TABLE])) as database:
        with database.transaction() as connection:
            connection.executemany(
                "INSERT INTO t VALUES (?,?,?,?,?,?)", [(n, *row) for n, row in rows.items()]
            )
        arrays = bulk.read_arrays(database, "t", "id", readers)
    ids, hash, a, b, n, x = map(list, zip(*((n, *rows[n]) for n in sorted(rows)), strict=True))
    assert arrays["id"].tolist() == ids
    assert [list(hashes)[code] for code in arrays["hash"]] == hash
    assert [list(texts)[code] for code in arrays["a"]] == a
    assert [list(kinds)[code] for code in arrays["kind"]] == list(map(list, zip(a, b, n, strict=True)))
    assert (known(arrays["n"]), known(arrays["x"])) == (n, x)
