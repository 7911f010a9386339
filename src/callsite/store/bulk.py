"""Reading a whole table into arrays, without an object for each row."""

import json
import sqlite3
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value", bound=Hashable)
Reader: TypeAlias = tuple[Sequence[str], Callable[..., NDArray[Any]]]
"""One or more columns, and what makes one array from their values."""

_ROWS_AT_ONCE = 1000


class Codes(dict[Value, int], Generic[Value]):
    """Numbers each distinct value as it is met, so that `list(codes)` gives them back by number."""

    def __missing__(self, value: Value) -> int:
        code = self[value] = len(self)
        return code

    def read(self, *columns: Sequence[Any]) -> NDArray[np.int32]:
        """Several columns are numbered together, as tuples."""
        values: Any = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
        return np.fromiter(map(self.__getitem__, values), np.int32, len(columns[0]))


class Kinds:
    """Numbers what rows hold in several columns, and gives each combination back by column name.

    Reading takes time in proportion to the columns fetched. So the columns of text or whole numbers that
    nearly always hold their `usual` value are fetched as one, which is null where they all do.
    """

    def __init__(self, *varied: str, **usual: str | int | None) -> None:
        self._varied, self._usual = varied, usual
        self._codes: Codes[tuple[Any, ...]] = Codes()
        same = " AND ".join(
            f"{name} IS {'NULL' if value is None else repr(value)}" for name, value in usual.items()
        )
        rest = f"iif({same}, NULL, json_array({', '.join(usual)}))"
        self.reader: Reader = ([*varied, rest], self._codes.read)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for *varied, rest in self._codes:
            values = [*varied, *(self._usual.values() if rest is None else json.loads(rest))]
            yield dict(zip([*self._varied, *self._usual], values, strict=True))


def whole_numbers(column: str) -> Reader:
    return [column], lambda values: np.fromiter(values, np.int64, len(values))


def numbers(column: str) -> Reader:
    """Null becomes NaN."""
    return [column], lambda values: np.fromiter(values, np.float64, len(values))


def read_arrays(
    connection: sqlite3.Connection, readers: Mapping[str, Reader], source: str, parameters: Sequence[Any] = ()
) -> dict[str, NDArray[Any]]:
    """An array for each of `readers`. `source` is what follows FROM."""
    selected = ", ".join(column for columns, _ in readers.values() for column in columns)
    cursor = connection.execute(f"SELECT {selected} FROM {source}", parameters)
    parts = {name: [read(*[()] * len(columns))] for name, (columns, read) in readers.items()}
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        values = zip(*rows, strict=True)
        for name, (columns, read) in readers.items():
            parts[name].append(read(*(next(values) for _ in columns)))
    return {name: np.concatenate(parts.pop(name)) for name in readers}
