"""Whether a call is like those that its site's route was proven on.

A template says which site a call is from. It cannot say that the call asks for the same kind of thing, since
two kinds may share a system message. So a route also keeps the traits that its cases had.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b

from callsite.config.routes import ProvenCalls
from callsite.core.case import content_text
from callsite.core.chat import Request
from callsite.traffic.discovery.pieces import LEAD, OPENING, WORDS
from callsite.traffic.discovery.sketch import Sketch
from callsite.wire.codec import MALFORMED

IN_LOOP = ("history", "tool results")
THINKING = ("thinking off", "thinking on")
_ANY_OPENING = "any opening"
_OPENING = "opening "
_RARE = 0.02
_LONGER = 3
_SHORT_CHARACTERS = 2000
_HIGHER_LIMIT = 2
_END_CHARACTERS = 300
_TASK = re.compile(
    rf"(?:^|[\n.!?:])\s*(?:(?:please|now|then),? )?({'|'.join(WORDS['tasks'].split())})\b", re.IGNORECASE
)


def traits_of(calls: Sequence[tuple[Request, Sketch]]) -> list[str]:
    """Openings count only where nearly all come back. Otherwise they are the users' own words."""
    seen = Counter(trait for request, sketch in calls for trait in set(_traits(request, sketch)))
    once = [trait for trait, times in seen.items() if trait.startswith(_OPENING) and times == 1]
    if len(once) <= _RARE * len(calls):
        return sorted(seen.keys() - once)
    return sorted([_ANY_OPENING, *(trait for trait in seen if not trait.startswith(_OPENING))])


def length_of(request: Request) -> int:
    """Of the users' messages, in characters."""
    return sum(len(content_text(each.get("content"))) for each in request.messages if each["role"] == "user")


class Likeness:
    def __init__(self, proven: ProvenCalls) -> None:
        self._has_template = bool(proven.prompts)
        self._traits = frozenset(proven.traits)
        self._longest = max(_LONGER * proven.longest, _SHORT_CHARACTERS)
        self._limit = proven.max_tokens and _HIGHER_LIMIT * proven.max_tokens

    def holds_for(self, request: Request, sketch: Sketch) -> bool:
        try:
            new = set(_traits(request, sketch)) - self._traits
            if _ANY_OPENING in self._traits:
                new = {trait for trait in new if not trait.startswith(_OPENING)}
            writes_more = self._limit and (request.max_tokens or 0) > self._limit
            return self._has_template and not (new or writes_more) and length_of(request) <= self._longest
        except MALFORMED:
            return False


def _settings(request: Request) -> Iterator[str]:
    """Some traces drop the schema and `thinking`, and models are then measured without them."""
    if request.json_schema is not None or "json" in request.settings:
        yield "json"
    if request.json_schema is not None:
        yield "schema"
    if (thinking := request.settings.get("thinking")) is not None:
        yield THINKING[bool(thinking)]
    if request.max_tokens is None:
        yield "no limit"


def _traits(request: Request, sketch: Sketch) -> Iterator[str]:
    """Each is one of our own words, or a hash."""
    last = ""
    for message in request.messages:
        role, content = message["role"], message.get("content")
        if role in ("assistant", "tool"):
            yield IN_LOOP[role == "tool"]
        elif role == "user":
            last = content_text(content)
        if isinstance(content, list) and any(part.get("type") != "text" for part in content):
            yield "media"
    yield from _settings(request)
    for tool in request.tools or ():
        name = tool["function"].get("name") if isinstance(tool.get("function"), Mapping) else tool.get("type")
        yield f"tool {blake2b(repr(name).encode(), digest_size=4).hexdigest()}"
    for each in sketch.user:
        if each & LEAD and each & OPENING:
            yield f"{_OPENING}{each:x}"
    # An instruction stands before its material, or after it.
    ends = last if len(last) <= 2 * _END_CHARACTERS else f"{last[:_END_CHARACTERS]} {last[-_END_CHARACTERS:]}"
    for verb in _TASK.findall(ends):
        yield f"task {verb.lower()}"
