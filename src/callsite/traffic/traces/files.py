"""Streaming the rows of trace files, and telling their format."""

import contextlib
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import ijson

from callsite.core.chat import Json
from callsite.traffic.traces.exports import litellm_call, observation_call, plain_call, run_call
from callsite.traffic.traces.recordings import is_recording, recorded_rows
from callsite.traffic.traces.spans import in_scope, span_call, spans_of
from callsite.traffic.traces.traced import Skipped, TracedCall
from callsite.wire.codec import MALFORMED, loads

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".log", ".gz", ".db")
_HEAD = 2**22
_SNIFFED_ROWS = 20
_WRAPPED = re.compile(r'\s*\{(?:[^\[\]]*,)?\s*"(data|runs|resourceSpans)"\s*:\s*\[')
_LINE_OF_JSON = re.compile(r'^\{".*\}\s*?\n\s*?\{"', re.MULTILINE)
_SCOPES = "resourceSpans.item.scopeSpans.item"
_FILE_ERRORS = (OSError, EOFError, zlib.error, UnicodeError, csv.Error, ijson.JSONError)


def trace_files(path: Path) -> list[Path]:
    """The files to import, or none if the path holds no traces."""
    if not path.is_dir():
        return [path] if path.is_file() and (path.suffix == ".gz" or _holds_traces(path)) else []
    if (path / "results").is_dir() or (path / "benchmark").is_dir():  # The paper's layout.
        return []
    found = (each for each in sorted(path.rglob("*")) if each.is_file() and each.suffix.lower() in _SUFFIXES)
    files = [each for each in found if not any(part[0] == "." for part in each.relative_to(path).parts)]
    return files if any(map(_holds_traces, files)) else []


def reader_of(row: Any, number: int) -> Callable[[Json], TracedCall] | None:
    if not isinstance(row, dict) or "case_id" in row or "expected" in row:
        return None
    if "spanId" in row:
        return span_call
    if "run_type" in row:
        return run_call
    if "call_type" in row:
        return litellm_call
    if "type" in row and ("trace_id" in row or "traceId" in row):
        return observation_call
    if ("request" in row or "messages" in row) and not row.keys().isdisjoint(("response", "reply", "error")):
        return partial(plain_call, number=number)
    return None


def read_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Each row with its place. In place of what cannot be read, a `Skipped`."""
    try:
        if is_recording(path):
            yield from recorded_rows(path)
            return
        with _opened(path) as text:
            yield from _rows(text, is_table=".csv" in map(str.lower, path.suffixes))
    except _FILE_ERRORS as error:
        cause = getattr(error, "strerror", None) or "it is cut short or damaged"
        yield "its end", Skipped(f"the rest of a file cannot be read ({cause}). Export it again")


def _holds_traces(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if is_recording(path):
            return True
    return any(reader_of(row, 0) for _, row in islice(read_rows(path), _SNIFFED_ROWS))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as raw:
        file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape") as text:
            yield text


def _rows(text: TextIO, *, is_table: bool) -> Iterator[tuple[str, Any]]:
    if is_table:
        csv.field_size_limit(2**31 - 1)
        header = text.readline(_HEAD)
        text.seek(0)
        table = csv.DictReader(text, delimiter=max(",;\t", key=header.count), skipinitialspace=True)
        for number, cells in enumerate(table, 2):
            yield f"row {number}", cells
        return
    head = "".join(text.readline(_HEAD) for _ in range(3))
    text.seek(0)
    wrapped = _WRAPPED.match(head)
    if _LINE_OF_JSON.search(head) or not (wrapped or re.match(r"\s*(\[\s*[{\]]|\{\s*?\n)", head)):
        for number, line in enumerate(text, 1):
            if line.strip(" \t\n\x00\x1a"):
                yield from ((f"line {number}", row) for row in _of_line(line))
        return
    outer = "item" if head.lstrip().startswith("[") else ""
    blocks = ijson.from_iter(block.encode() for block in iter(partial(text.read, 2**16), ""))
    if wrapped and wrapped[1] == "resourceSpans":
        values = _streamed_spans(ijson.parse(blocks, multiple_values=True, use_float=True))
    else:
        values = ijson.items(
            blocks, f"{wrapped[1]}.item" if wrapped else outer, multiple_values=True, use_float=True
        )
    for number, row in enumerate(chain.from_iterable(map(_unwrapped, values)), 1):
        yield f"item {number}", row


def _streamed_spans(events: Iterator[tuple[str, str, Any]]) -> Iterator[Any]:
    scope, named = None, f"{_SCOPES}.scope.name"

    def watched() -> Iterator[tuple[str, str, Any]]:
        nonlocal scope
        for event in events:
            if event[0] == named or event[:2] == (_SCOPES, "start_map"):
                scope = event[2]
            yield event

    return (in_scope(span, scope) for span in ijson.items(watched(), f"{_SCOPES}.spans.item"))


def _of_line(line: str) -> list[Any]:
    try:
        return _unwrapped(loads(line.lstrip("\ufeff").encode()))
    except UnicodeError:
        return [Skipped("not valid UTF-8. Save the file as UTF-8")]
    except ValueError:
        return [Skipped("not valid JSON")]


def _unwrapped(value: Any) -> list[Any]:
    """The rows in a batch of spans, a page of an API's answer, or a list."""
    if isinstance(value, dict) and "resourceSpans" in value:
        try:
            return list(spans_of(value))
        except MALFORMED:
            return [Skipped("not a batch of spans as OTLP defines it")]
    rows = value.get("data", value.get("runs")) if isinstance(value, dict) else value
    return rows if isinstance(rows, list) else [value]
