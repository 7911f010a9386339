"""Keeping parts of a conversation from a model, and putting them back into its reply."""

import contextlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from callsite.core.chat import Json, Reply, Request

# The fields of a message that hold its structure or binary data, in any protocol.
_NOT_TEXT = frozenset({"role", "type", "id", "call_id", "tool_call_id", "images", "image_url", "opaque"})


@dataclass(frozen=True)
class Redaction:
    """For one conversation. A subclass may also withhold tools, and check the calls in a reply."""

    hide: Callable[[str], str]
    """Rewrites one text. Where a text is a JSON object, it is given each value."""
    originals: Mapping[str, str] = field(default_factory=dict)
    """What each placeholder that `hide` writes stands for."""

    @property
    def rewrites_reply(self) -> bool:
        """Whether `restored` may change a reply, which then cannot be streamed."""
        return bool(self.originals)

    def offered(self, tools: Sequence[Json]) -> Sequence[Json]:
        """The tools that a model may see."""
        return tools

    def hidden(self, value: Any) -> Any:
        """Messages, or any other JSON, with each text rewritten."""
        if isinstance(value, Mapping):
            return {name: each if name in _NOT_TEXT else self.hidden(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.hidden(each) for each in value]
        if type(value) is int:
            return value if (text := self.hide(str(value))) == str(value) else text
        if not isinstance(value, str):
            return value
        if value.startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                inner = self.hidden(parsed := json.loads(value))
                return self.hide(value) if inner == parsed else json.dumps(inner, ensure_ascii=False)
        return self.hide(value)

    def hidden_request(self, request: Request) -> Request:
        messages, schema = self.hidden(request.messages), self.hidden(request.json_schema)
        tools = request.tools and self.offered(request.tools)
        return replace(request, messages=messages, tools=tools, json_schema=schema)

    def hidden_reply(self, reply: Reply) -> Reply:
        """Without its reasoning, which may retell anything in other words."""
        calls = [replace(call, arguments=self.hidden(call.arguments)) for call in reply.tool_calls]
        return replace(reply, text=self.hide(reply.text), tool_calls=calls, reasoning="")

    def restored(self, reply: Reply) -> Reply:
        """The same object, if it holds no placeholder."""
        if not self.originals:
            return reply
        pattern = re.compile("|".join(map(re.escape, sorted(self.originals, key=len, reverse=True))))
        if not any(map(pattern.search, (reply.text, *(call.arguments for call in reply.tool_calls)))):
            return reply

        def put_back(text: str) -> str:
            return pattern.sub(lambda found: self.originals[found[0]], text)

        calls = [replace(call, arguments=put_back(call.arguments)) for call in reply.tool_calls]
        return replace(reply, text=put_back(reply.text), tool_calls=calls or reply.tool_calls)
