"""JSON and JSONL. Either may hold one list, or objects one after another."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from callsite.cases.rows import TOO_DEEP, Row, RowError, unwrap
from callsite.core.text import shorten

# Joining files leaves byte-order marks between their lines.
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?:#|//)[^\n]*)*+")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f'"{shorten(name, 40)}" is given twice. Keep one.')
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def parse_cell(text: str) -> Any:
    """The JSON in a spreadsheet cell, or ValueError."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"is not valid JSON ({_cause(error)} at character {error.pos + 1}). Use straight double quotes."
        ) from None
    except RecursionError:
        raise ValueError(f"cannot be read: {TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"cannot be read: {error}") from None


def json_rows(text: str) -> Iterator[Row]:
    """A list is entered by hand, rather than parsed whole, so that each item knows its line."""
    position = counted = 0
    line, opened, item = 1, 0, 0
    while (position := _skip(text, position)) < len(text):
        previous, line, counted = line, line + text.count("\n", counted, position), position
        if text[position] == ("]" if opened else "["):
            opened, position = (0 if opened else line), position + 1
            continue
        item += 1
        place = f"line {line}, item {item}" if line == previous and (opened or item > 1) else f"line {line}"
        value, position = _decode(text, position, place)
        if item == 1 and (wrapped := unwrap(place, value)) is not None:
            yield from (Row(f"item {number}", fields) for number, fields in enumerate(wrapped, 1))
        else:
            yield Row(place, value)
    if opened:
        raise RowError(
            f"line {opened}", 'the list never closes, so the file may be cut short. End it with "]".'
        )


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _decode(text: str, position: int, place: str) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        cause = f"this is not valid JSON ({_cause(error)} at {where}). Check its quotes, commas and brackets."
    except RecursionError:
        cause = TOO_DEEP
    except ValueError as error:
        cause = "a number is too long. Put it in quotes." if "digits" in str(error) else str(error)
    raise RowError(place, cause)


def _cause(error: json.JSONDecodeError) -> str:
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at")
