"""The program that reads a large table for `read_columns`. Never import it: `columns.py` says why."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import adbc_driver_sqlite
import numpy as np
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement
from numpy.typing import NDArray

from callsite.store.columns import ROWS_AT_ONCE, Columns, Selection

_EXAMPLES = {int: "0", float: "0.0", str: "''", bytes: "x''"}


def _batches(path: Path, selection: Selection) -> Iterator[Any]:
    # The driver takes a column's type from its first rows, which may all be null. So an example row leads.
    example = ", ".join(_EXAMPLES[kind] for kind in selection.types.values())
    with (
        adbc_driver_sqlite.connect(f"{path.as_uri()}?mode=ro") as database,
        AdbcConnection(database) as connection,
        AdbcStatement(connection) as statement,
    ):
        statement.set_options(**{adbc_driver_sqlite.StatementOptions.BATCH_ROWS.value: str(ROWS_AT_ONCE)})
        statement.set_sql_query(f"SELECT {example} UNION ALL {selection.query}")
        with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
            yield reader.read_next_batch().slice(1)
            yield from reader


def _encode(group: list[Any]) -> tuple[NDArray[np.int32], list[tuple[Any, ...]]]:
    """Dictionary arrays, encoded as one. Arrow numbers values in the order that they first appear."""
    codes = np.zeros(len(group[0]), np.int32)
    for column in group:
        if len(column.dictionary):
            own = column.indices.fill_null(len(column.dictionary)).to_numpy()
            pairs = codes.astype(np.int64) * (len(column.dictionary) + 1) + own
            codes = pa.array(pairs).dictionary_encode().indices.to_numpy()
    first = np.unique(np.maximum.accumulate(codes), return_index=True)[1]
    values = (column.take(first).dictionary_decode().to_pylist() for column in group)
    return codes, list(zip(*values, strict=True))


def _columns(path: Path, selection: Selection) -> Columns:
    numbers = {name: bytearray() for name in selection.numbers}
    coded: dict[str, list[Any]] = {name: [] for name in selection.types if name not in numbers}
    for batch in _batches(path, selection):
        for name, column in zip(selection.types, batch.columns, strict=True):
            if name in numbers:
                numbers[name] += np.asarray(column, selection.numbers[name]).data
            else:
                coded[name].append(column.dictionary_encode())
    arrays = {name: np.frombuffer(numbers[name], kind) for name, kind in selection.numbers.items()}
    values = {}
    for name, group in selection.coded.items():
        whole = [pa.chunked_array(coded.pop(each)).combine_chunks() for each in group]
        arrays[name], values[name] = _encode(whole)
    return Columns(arrays, values)


class _NoPandas:
    """Wherever pandas is installed, Arrow imports it. That takes as long as reading 200,000 rows."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


if __name__ == "__main__":
    sys.meta_path.insert(0, _NoPandas())
    pa.set_memory_pool(pa.system_memory_pool())  # The default keeps what is freed.
    pickle.dump(_columns(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer, protocol=5)
