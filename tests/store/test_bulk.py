import sqlite3

from hypothesis import given
from hypothesis import strategies as st

from callsite.store.bulk import Kinds, read_arrays

TEXTS = st.sampled_from([None, "", "ok", "null", '["ok"]', "0", "a\x00b", "it's"]) | st.text()


@given(st.lists(st.tuples(st.binary(max_size=2), TEXTS, TEXTS, st.none() | st.integers(0, 2**62))))
def test_columns_that_are_fetched_as_one_come_back_exactly(rows):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (a BLOB, b TEXT, c TEXT, d INTEGER)")
    connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", [*rows, (b"", "ok", None, 0)])
    kinds = Kinds("a", b="ok", c=None, d=0)
    codes = read_arrays(connection, {"kind": kinds.reader}, "t")["kind"]
    found = list(kinds)
    assert [tuple(found[code].values()) for code in codes] == [*rows, (b"", "ok", None, 0)]
