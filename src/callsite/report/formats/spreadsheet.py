"""CSV: a row for each record of the JSON, with nested fields named as in `versus.low`."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from callsite.report.document import one_line


def render(records: Iterable[Mapping[str, Any]], first: Iterable[str]) -> str:
    """`first` names the columns that are there even with no records."""
    rows = [dict(_flatten(record)) for record in records]
    names = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    nested = {name.partition(".")[0] for name in names if "." in name}
    names = [name for name in names if name not in nested]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue().removesuffix("\n")


def _flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "; ".join(value) if isinstance(value, list) else value


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = one_line(value)
    # A spreadsheet would run it as a formula.
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text
