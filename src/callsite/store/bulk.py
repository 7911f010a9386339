"""Reading a whole table into arrays, without an object for each row."""

import sqlite3
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value", bound=Hashable)
Reader: TypeAlias = Callable[..., NDArray[Any]]
"""Makes one array from the values of one or more columns."""

_ROWS_AT_ONCE = 2000


class Codes(dict[Value, int], Generic[Value]):
    """Numbers each distinct value as it is met, so that `list(codes)` gives them back by number."""

    def __missing__(self, value: Value) -> int:
        code = self[value] = len(self)
        return code

    def read(self, *columns: Sequence[Any]) -> NDArray[np.int32]:
        """Several columns are numbered together, as tuples."""
        values: Any = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
        return np.fromiter(map(self.__getitem__, values), np.int32, len(columns[0]))


def whole_numbers(values: Sequence[int]) -> NDArray[np.int64]:
    return np.fromiter(values, np.int64, len(values))


def numbers(values: Sequence[float | None]) -> NDArray[np.float64]:
    """Null becomes NaN."""
    return np.fromiter(values, np.float64, len(values))


def read_arrays(
    connection: sqlite3.Connection,
    readers: Mapping[str, tuple[Sequence[str], Reader]],
    source: str,
    parameters: Sequence[Any] = (),
) -> dict[str, NDArray[Any]]:
    """An array for each of `readers`, which name their columns. `source` is what follows FROM."""
    selected = ", ".join(column for columns, _ in readers.values() for column in columns)
    cursor = connection.execute(f"SELECT {selected} FROM {source}", parameters)
    parts = {name: [read(*[()] * len(columns))] for name, (columns, read) in readers.items()}
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        values = zip(*rows, strict=True)
        for name, (columns, read) in readers.items():
            parts[name].append(read(*(next(values) for _ in columns)))
    return {name: np.concatenate(parts.pop(name)) for name in readers}
