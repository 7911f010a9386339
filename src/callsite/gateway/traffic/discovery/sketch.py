"""All that discovery sees of a request."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from callsite.core.case import content_text
from callsite.core.chat import Message, Request
from callsite.gateway.exchange import MALFORMED, Incoming
from callsite.gateway.traffic.discovery.pieces import (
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

_OPENING_WORDS = {0: 4, USER: 8}
_BLOCK = 2000
_KEY = 48
_MOST_CACHED = 2_000_000


class Sketch(NamedTuple):
    pieces: tuple[int, ...]
    instructions: frozenset[int]
    """Those pieces that are sentences of the system message."""
    said: int
    """A hash of the user's text as it stands. It is never saved."""
    turns: int
    """How many user messages there are."""


def system_text(messages: Sequence[Message]) -> str:
    system = (message for message in messages if message.get("role") in ("system", "developer"))
    return "\n".join(content_text(message.get("content")) for message in system)


def user_texts(messages: Sequence[Message]) -> list[Any]:
    return [message.get("content") for message in messages if message.get("role") == "user"]


class Sketcher:
    """Its cost follows what is new in a prompt, not the prompt's size."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[int, str], tuple[str, list[int]]] = {}
        self._cached = 0
        self._system: tuple[str, list[int], frozenset[int]] = ("", [], frozenset())

    def of(self, incoming: Incoming) -> Sketch | None:
        kept = vars(incoming)  # As cached_property does, so that it is made once and goes with the request.
        if "sketch" not in kept:
            try:
                request = incoming.request
                kept["sketch"] = self.sketch(request) if request.messages else None
            except MALFORMED:
                kept["sketch"] = None
        sketch: Sketch | None = kept["sketch"]
        return sketch

    def sketch(self, request: Request) -> Sketch:
        found, instructions = self._read_system(system_text(request.messages))
        if request.tools or request.json_schema:
            frame = _frame(request)
            found, instructions = found + frame, instructions.union(filter(is_instruction, frame))
        contents = user_texts(request.messages)
        # A template stands in the first message or the last. Those between are history.
        texts = [content_text(content) for content in contents[:1] + contents[1:][-1:]]
        for text in texts:
            found = found + self._read(text, USER) + _opening(text, USER)
        said = hash(tuple((len(text), text[:500], text[-500:]) for text in texts))
        return Sketch(tuple(found), instructions, said, len(contents))

    def _read_system(self, text: str) -> tuple[list[int], frozenset[int]]:
        if text != self._system[0]:
            found = self._read(text, 0)
            if not any(map(is_instruction, found)) and text.strip():
                # With no whole sentence, what little there is must tell sites apart.
                phrases = [each & ~SOFT for each in found if not each & (ITEM | NAME)]
                found += phrases or [piece(" ".join(stable_words(text[:200])[:2]), 1, 0)]
            found += _opening(text, 0)
            self._system = (text, found, frozenset([each for each in found if not each & SOFT]))
        return self._system[1:]

    def _read(self, text: str, role: int) -> list[int]:
        found = self._read_blocks(text, role)
        most = MOST_PIECES[role]
        if len(found) >= most and (start := text.find("\n", -TAIL)) >= 0:
            found[most:] = (each for line in text[start:].split("\n") for each in read_line(line, role))
        return found + read_json_task(text, role)

    def _read_blocks(self, text: str, role: int) -> list[int]:
        """Line by line, but for runs of lines that an earlier prompt had too."""
        found: list[int] = []
        at = fresh_at = fresh_from = 0
        while at < len(text) and len(found) < MOST_PIECES[role]:
            known = self._blocks.get((role, text[at : at + _KEY]))
            if known and text.startswith(known[0], at):
                self._remember(role, text[fresh_at:at], found[fresh_from:])
                found += known[1]
                at += len(known[0])
                fresh_at, fresh_from = at, len(found)
                continue
            end = text.find("\n", at) + 1
            found += read_line(text[at : end or None], role)
            if not end:
                break
            at = end
            if at - fresh_at >= _BLOCK:
                self._remember(role, text[fresh_at:at], found[fresh_from:])
                fresh_at, fresh_from = at, len(found)
        return found

    def _remember(self, role: int, block: str, found: list[int]) -> None:
        if _BLOCK // 4 <= len(block) <= _BLOCK * 2:
            if self._cached > _MOST_CACHED:
                self._blocks, self._cached = {}, 0
            self._blocks[role, block[:_KEY]] = (block, found)
            self._cached += len(block)


def _opening(text: str, role: int) -> list[int]:
    """A template of one sentence with a slot in it has nothing constant but its first words."""
    line, _, rest = text[:300].lstrip().partition("\n")
    head, quote, _ = line[:120].partition('"')
    if is_data(line) or not (parts := sentences(head)):
        return []
    first, end = parts[0]
    words, most = stable_words(first), _OPENING_WORDS[role]
    leads = end == ":" or (len(parts) == 1 and len(words) >= 3 and bool(quote or rest.strip()))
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
