"""CSV: a row for each record of the JSON, with nested fields named as in `versus.low`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from callsite.exchange.cells import as_csv


def render(records: Iterable[Mapping[str, Any]], first: Sequence[str]) -> str:
    """`first` names the columns that are there even with no records."""
    rows = [dict(_flatten(record)) for record in records]
    nested = {name[:end] for row in rows for name in row for end, sign in enumerate(name) if sign == "."}
    rows = [{name: value for name, value in row.items() if name not in nested} for row in rows]
    return as_csv(rows, first).removesuffix("\n")


def _flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        # A scorer names its own parts, and the header is written unquoted.
        name = prefix + re.sub(r"\W", "_", key)
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, "; ".join(value) or None if isinstance(value, list) else value
