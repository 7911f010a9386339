"""JSON as bytes, whole or as a stream of events."""

import codecs
import contextlib
import json
from typing import Any

import pydantic_core

from callsite.core.chat import Json
from callsite.core.nesting import too_deep

MAX_WIRE_DEPTH = 200
"""The fast parser's own limit. A case at its limit still fits inside a request."""
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)
"""What reading JSON of the wrong shape raises."""


def loads(data: bytes) -> Any:
    """Several times as fast as the standard library, which gets what this refuses: lone surrogates, a BOM."""
    try:
        return pydantic_core.from_json(data, cache_strings="keys")
    except ValueError:
        with contextlib.suppress(RecursionError):
            value = json.loads(data.decode("utf-8-sig", errors="replace"))
            if not too_deep(value, MAX_WIRE_DEPTH):
                return value
        raise ValueError(f"it is nested more than {MAX_WIRE_DEPTH} levels deep") from None


def dumps(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value)
    except ValueError:
        return json.dumps(value).encode()


def merged(body: Json, extra: Any) -> Json:
    """A copy of `body` with `extra` laid over it, table by table."""
    result = dict(body)
    for name, value in extra.items():
        both_tables = isinstance(value, dict) and isinstance(body.get(name), dict)
        result[name] = merged(body[name], value) if both_tables else value
    return result


class Frames:
    """Cuts bytes, however they arrive, into the payloads of server-sent events or of JSON lines."""

    def __init__(self, *, sse: bool) -> None:
        self._sse = sse
        self._partial: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """An empty chunk is the end, which also ends the last event."""
        self._partial.append(chunk or b"\n\n")
        if b"\n" not in self._partial[-1]:
            return []
        *lines, rest = b"".join(self._partial).split(b"\n")
        self._partial = [rest]
        lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        if not self._sse:
            return [line for line in lines if line.strip()]
        payloads = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif line.startswith(b"error:"):  # Older llama.cpp.
                self._data.append(b'{"error":%b}' % line[6:])
            elif not line.strip() and self._data:
                payloads.append(b"\n".join(self._data))
                self._data = []
        return [payload for payload in payloads if payload]


def json_line(value: object) -> bytes:
    """JSON on one line, even for readers, such as Ollama's SDK, that split at Unicode's own line breaks."""
    data = dumps(value)
    if not data.isascii():
        for character in "\x85\u2028\u2029":
            data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data


def token_count(fields: Any, name: str) -> int:
    """A count that a server may leave out, or send as null."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return int(value) if value and isinstance(value, (int, float)) and 0 < value < 2**40 else 0
