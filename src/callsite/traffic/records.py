"""Recorded calls. A request is kept as slices of text, so what repeats from call to call is stored once."""

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple, TypeAlias

from callsite.core.chat import Origin, Outcome, Reply, Request, ToolCall, Usage
from callsite.core.errors import CallFailed
from callsite.core.record import CallRecord
from callsite.store.database import storable
from callsite.store.recordings import read_text
from callsite.store.traffic import RecordRow, read_record
from callsite.traffic.overlap import align
from callsite.wire import recorded
from callsite.wire.codec import MALFORMED

_BLOCK = 1024
_SHORTEST = 256
_SHORTEST_TURN = 64
_MOST_REMEMBERED = 4_000_000
_LONG = 32_000
_MOST_PLACES = 20_000
_MOST_SLICES = 16
_GAP = secrets.token_hex(16)
"""Stands for a part of a request that is written apart."""

_Slice: TypeAlias = tuple[int, int, int]
"""A record, and a start and a length in its fresh text."""


class _Block(NamedTuple):
    text: str
    record: int
    start: int


class Packer:
    """Turns calls into rows. Its memory is only good while every row it made is in the store."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int], list[_Block]] = {}
        self._known: dict[str, _Block] = {}
        self._remembered = 0
        self._places: dict[tuple[int, int], list[_Slice]] = {}
        """Where each turn or image is stored, by its hash and length, in order of use."""
        self._fresh: list[str] = []
        self._record = self._size = 0

    def pack(self, record: int, site: str, call: CallRecord) -> RecordRow:
        parts = _flatten(recorded.storable(call.request))
        self._record, self._fresh, self._size = record, [], 0
        if (length := sum(map(len, parts))) <= _BLOCK + _SHORTEST:
            slices, fresh = [[record, 0, length]], "".join(parts)
        else:
            # A call's first part, its last and the rest are each like those of the call before.
            roles = {0: 0, len(parts) - 1: 2}
            found = [
                each for n, part in enumerate(parts) for each in self._place(part, (site, roles.get(n, 1)))
            ]
            slices, fresh = [list(each) for each in _joined(found)], "".join(self._fresh)
        self._fresh = []
        reply = call.reply
        # The error's text is left out: a server may quote the key that it refused.
        answer = {
            "text": reply.text,
            "tool_calls": [_fields(call) for call in reply.tool_calls],
            "outcome": reply.outcome.value,
            "opaque": reply.opaque,
            "usage": reply.usage and _fields(reply.usage),
            **({"cause": call.cause} if call.cause else {}),
        }
        if call.label:
            answer["label"] = call.label
        return RecordRow(
            *(record, site, call.time, call.model and storable(call.model), call.status),
            *(str(slices), json.dumps(answer), fresh.encode("utf-8", "surrogatepass")),
        )

    def _add(self, text: str) -> _Slice:
        self._fresh.append(text)
        self._size += len(text)
        return self._record, self._size - len(text), len(text)

    def _place(self, text: str, like: tuple[str, int]) -> list[_Slice]:
        """Stores what is new in it. `like` names the earlier text that it may be an edit of."""
        if len(text) < _SHORTEST_TURN:
            return [self._add(text)]
        divisible = len(text) > _BLOCK and ";base64," not in text[:200]
        if divisible and len(text) > _LONG and _resembles(text, self._last.get(like, [])):
            return self._divide(text, like)  # Comparing is quicker than hashing.
        if len(self._places) > _MOST_PLACES:
            self._places = dict(islice(self._places.items(), _MOST_PLACES // 2, None))
        key = hash(text), len(text)
        if (slices := self._places.pop(key, None)) is None:
            slices = self._divide(text, like) if divisible else [self._add(text)]
        if len(slices) <= _MOST_SLICES:
            self._places[key] = slices
        return slices

    def _divide(self, text: str, like: tuple[str, int]) -> list[_Slice]:
        last = self._last.pop(like, [])
        if self._remembered > _MOST_REMEMBERED:
            self._last, self._known, self._remembered = {}, {}, 0
        blocks: list[_Block] = []
        known, fresh, at, size = self._known, self._fresh, 0, self._size
        for index, place in [*align([block.text for block in last], text), (-1, len(text))]:
            for start in range(at, place, _BLOCK):
                part = text[start : min(start + _BLOCK, place)]
                if (block := known.get(part)) is None:
                    block = known[part] = _Block(part, self._record, size)
                    fresh.append(part)
                    size += len(part)
                blocks.append(block)
            if index >= 0:
                blocks.append(last[index])
                at = place + len(last[index].text)
        self._last[like] = [block for block in blocks if len(block.text) >= _SHORTEST]
        self._remembered, self._size = self._remembered + size - self._size, size
        return _joined([(record, start, len(part)) for part, record, start in blocks])


def _fields(value: ToolCall | Usage) -> dict[str, object]:
    """As `asdict`, without its deep copy."""
    return {name: getattr(value, name) for name in value.__slots__}


def _resembles(text: str, blocks: list[_Block]) -> bool:
    """Whether it holds the second of the blocks near its start."""
    return len(blocks) > 1 and text.find(blocks[1].text, 0, 4 * _BLOCK) >= 0


def _joined(slices: list[_Slice]) -> list[_Slice]:
    joined = []
    record, start, end = slices[0][0], slices[0][1], slices[0][1]
    for source, first, length in slices:
        if source != record or first != end:
            joined.append((record, start, end - start))
            record, start = source, first
        end = first + length
    return [*joined, (record, start, end - start)]


def _flatten(request: Request) -> list[str]:
    """The messages' text as it is, then a line of JSON with all else. It is cut around what may repeat."""
    texts, messages = [], []
    apart: list[object] = [request.tools] if request.tools else []
    for message in request.messages:
        content = message.get("content")
        if isinstance(content, str):
            texts.append(content)
            messages.append([{**message, "content": None}, len(content)])
        elif isinstance(content, list):
            apart += content
            messages.append([{**message, "content": [_GAP] * len(content)}])
        else:
            messages.append([message])
    rest: list[object] = [request.tools and _GAP, request.json_schema, request.max_tokens, messages]
    if origin := request.origin:
        rest.append(
            [origin.protocol, origin.model, origin.fields, origin.withheld, origin.unchanged_at, origin.beta]
        )
    line = f"\n{json.dumps(rest)}"
    first, *others = line.split(f'"{_GAP}"') if apart else [line]
    texts.append(first)
    for part, after in zip(apart, others, strict=True):
        texts += [json.dumps(part), after]
    return texts


def _unflatten(text: str) -> Request:
    tools, schema, limit, packed, *rest = json.loads(text.rpartition("\n")[2])
    messages, at = [], 0
    for message, *length in packed:
        if length:
            message["content"] = text[at : at + length[0]]
            at += length[0]
        messages.append(message)
    request = Request(messages=messages, tools=tools, max_tokens=limit, json_schema=schema)
    if rest:  # Version 0.1.0 recorded no origin.
        with contextlib.suppress(CallFailed, *MALFORMED):
            return replace(recorded.read_origin(Origin(*rest[0]), tools), messages=messages, tools=tools)
    return request


def read_records(connection: sqlite3.Connection, ids: list[int]) -> Iterator[CallRecord]:
    fresh = lru_cache(maxsize=256)(partial(read_text, connection))
    for record in ids:
        connection.execute("SAVEPOINT reading")  # A gateway may delete the calls that this one points into.
        try:
            if (row := read_record(connection, record)) is None:
                return  # They were deleted meanwhile.
            slices = json.loads(row.slices)
            text = "".join(fresh(source)[start : start + size] for source, start, size in slices)
        finally:
            connection.execute("RELEASE reading")
        answer = json.loads(row.reply)
        calls = [ToolCall(**call) for call in answer["tool_calls"]]
        outcome, opaque = Outcome(answer["outcome"]), answer.get("opaque")
        usage = Usage.of(answer["usage"]) if answer.get("usage") else None
        yield CallRecord(
            time=row.time,
            site=row.site,
            asked=row.asked,
            own=row.own,
            beside=row.beside,
            model=row.model,
            status=row.status,
            label=answer.get("label"),
            cause=answer.get("cause"),
            request=_unflatten(text),
            reply=Reply(text=answer["text"], tool_calls=calls, outcome=outcome, opaque=opaque, usage=usage),
        )
