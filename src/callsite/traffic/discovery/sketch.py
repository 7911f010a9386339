"""All that discovery sees of a request."""

import re
from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from callsite.core.case import content_text
from callsite.core.chat import Message, Request
from callsite.traffic.discovery.pieces import (
    ITEM,
    LEAD,
    MOST_PIECES,
    NAME,
    OPENING,
    SOFT,
    TAIL,
    USER,
    is_data,
    is_instruction,
    piece,
    read_json_task,
    read_line,
    sentences,
    stable_words,
)
from callsite.traffic.discovery.sections import data_at, leads_rules, read_data, read_rules
from callsite.wire.codec import MALFORMED

_OPENING_WORDS = {0: 4, USER: 8}
_BLOCK, _LONGEST_BLOCK = 2000, 20_000
_MOST_BLOCKS = 12
"""A long prompt is remembered in longer blocks, since each costs a look-up on every call."""
_MOST_SECTIONS = 8
_KEY = 48
_MOST_CACHED = 2_000_000
_MOST_SYSTEM_PIECES = 50_000
_TIME = re.compile(r":\d\d")
_TAG = re.compile(r"<\w+>")

_Pieces: TypeAlias = "array[int]"
"""Packed, since copying and hashing a long prompt's pieces one by one would cost more than finding them."""


class Sketch(NamedTuple):
    system: frozenset[int]
    """The pieces of the system message, tools and schema. Calls with the same ones share this very set."""
    user: tuple[int, ...]
    instructions: frozenset[int]
    """Those pieces that are sentences of the system message."""
    said: int
    """A hash of the user's text as it stands. It is never saved."""
    turns: int
    """How many user messages there are."""
    material: tuple[tuple[int, ...], ...] = ()
    """The pieces of each paragraph that follows a label such as "Context:"."""
    mid_loop: bool = False
    """It brings tool results, so its prompt is that of the step before."""


def system_text(messages: Sequence[Message]) -> str:
    system = (message for message in messages if message.get("role") in ("system", "developer"))
    return "\n".join(content_text(message.get("content")) for message in system)


def user_texts(messages: Sequence[Message]) -> list[Any]:
    return [message.get("content") for message in messages if message.get("role") == "user"]


class Sketcher:
    """Its cost follows what is new in a prompt, not the prompt's size."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[int, str], tuple[str, _Pieces]] = {}
        self._cached = 0
        self._systems: dict[bytes, Sketch] = {}
        self._system_pieces = 0

    def of(self, request: Request) -> Sketch | None:
        """None for a request that cannot be read."""
        try:
            return self.sketch(request) if request.messages else None
        except MALFORMED:
            return None

    def sketch(self, request: Request) -> Sketch:
        framed = self._read_system(request)
        contents = user_texts(request.messages)
        # A template stands in the first message or the last. Those between are history.
        texts = [content_text(content) for content in contents[:1] + contents[1:][-1:]]
        found: list[int] = []
        for text in texts:
            found += self._read(text, USER, [])
            found += _opening(text[:300], USER)
        said = hash(tuple((len(text), text[:500], text[-500:]) for text in texts))
        mid_loop = bool(request.messages) and request.messages[-1].get("role") == "tool"
        return Sketch(
            framed.system, tuple(found), framed.instructions, said, len(contents), framed.material, mid_loop
        )

    def _read_system(self, request: Request) -> Sketch:
        """The sketch of the request without its user messages."""
        text, data = system_text(request.messages), list[int]()
        found = self._read(text, 0, data)
        if not any(map(is_instruction, found)) and text.strip():
            # With no whole sentence, what little there is must tell sites apart.
            phrases = [each & ~SOFT for each in found if not each & (ITEM | NAME)]
            found.extend(phrases or [piece(" ".join(stable_words(text[:200])[:2]), 1, 0)])
        found.extend(_opening(text[:300], 0))
        if request.tools or request.json_schema:
            found.extend(_frame(request))
        if (known := self._systems.get(key := found.tobytes())) is None:
            if self._system_pieces > _MOST_SYSTEM_PIECES:
                self._systems, self._system_pieces = {}, 0
            material = tuple(filter(None, (tuple(read_data(text, at)) for at in data[:_MOST_SECTIONS])))
            instructions = frozenset(filter(is_instruction, found))
            known = self._systems[key] = Sketch(frozenset(found), (), instructions, 0, 0, material)
            self._system_pieces += len(found) + 1
        return known

    def _read(self, text: str, role: int, data: list[int]) -> _Pieces:
        """`data` is given each place where a label says that data begins."""
        found = self._read_blocks(text, role, data)
        most = MOST_PIECES[role]
        if len(found) >= most and (start := text.find("\n", -TAIL)) >= 0:
            del found[most:]
            found.extend(each for line in text[start:].split("\n") for each in read_line(line, role))
        found.extend(read_json_task(text, role))
        return found

    def _read_blocks(self, text: str, role: int, data: list[int]) -> _Pieces:
        """Line by line, but for runs of lines that an earlier prompt had too."""
        found, most = array("Q"), MOST_PIECES[role]
        at = fresh_at = fresh_from = 0
        block = min(max(_BLOCK, len(text) // _MOST_BLOCKS), _LONGEST_BLOCK // 2)
        while at < len(text) and len(found) < most:
            known = self._blocks.get((role, text[at : at + _KEY]))
            if known and text.startswith(known[0], at):
                if at > fresh_at:
                    self._remember(role, text[fresh_at:at], found[fresh_from:])
                found += known[1]
                at += len(known[0])
                fresh_at, fresh_from = at, len(found)
                continue
            end = text.find("\n", at) + 1
            line = text[at : end or None]
            if data_start := not role and data_at(line, text, at):
                data.append(data_start)
            rules = not role and end and leads_rules(line)
            # A run that held the clock would never come again, and a label is read with what follows it.
            if passing := not end or data_start or rules or _TIME.search(line):
                self._remember(role, text[fresh_at:at], found[fresh_from:])
            found.extend(read_line(line, role))
            if rules:
                found.extend(read_rules(text, end))
            if not end:
                return found
            at = end
            if passing:
                fresh_at, fresh_from = at, len(found)
            elif at - fresh_at >= block:
                self._remember(role, text[fresh_at:at], found[fresh_from:])
                fresh_at, fresh_from = at, len(found)
        self._remember(role, text[fresh_at:at], found[fresh_from:])
        return found

    def _remember(self, role: int, block: str, found: _Pieces) -> None:
        if _BLOCK // 4 <= len(block) <= _LONGEST_BLOCK:
            if self._cached > _MOST_CACHED:
                self._blocks, self._cached = {}, 0
            self._blocks[role, block[:_KEY]] = (block, found)
            self._cached += len(block)


@lru_cache(maxsize=512)
def _opening(text: str, role: int) -> Sequence[int]:
    """A template of one sentence with a slot in it has nothing constant but its first words."""
    line, _, rest = text.lstrip().partition("\n")
    head, quote, _ = line[:120].partition('"')
    if is_data(line) or not (parts := sentences(head)):
        return []
    first, end = parts[0]
    words, most = stable_words(first), _OPENING_WORDS[role]
    leads = end == ":" or (len(parts) == 1 and len(words) >= 3 and bool(quote or rest.strip()))
    leads = leads or (role == USER and bool(_TAG.fullmatch(line)))
    flags = role | SOFT | OPENING | (LEAD if leads and len(words) <= most else 0)
    return [piece(" ".join(words[:most]), len(words[:most]), flags)] if words else []


def _frame(request: Request) -> list[int]:
    """Tools are a list like any other. The fields of a schema are as telling as a sentence."""
    found = [piece("\0tools", 1, 0)] if request.tools else []
    for tool in request.tools if isinstance(request.tools, list) else ():
        if isinstance(tool, Mapping) and isinstance(function := tool.get("function"), Mapping):
            found.append(piece(f"\0tool {function.get('name')}", 2, SOFT | ITEM))
    if isinstance(schema := request.json_schema, Mapping) and isinstance(schema.get("properties"), Mapping):
        found.append(piece(f"\0schema {sorted(schema['properties'])}", 3, 0))
    return found
