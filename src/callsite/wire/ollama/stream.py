"""The lines of an Ollama chat."""

from callsite.core.case import content_text
from callsite.core.chat import Json
from callsite.wire.stream import StreamReader, has_content, split_delta


class OllamaStream(StreamReader):
    sse = False

    def __init__(self, *, unopened: bool = False) -> None:
        super().__init__(unopened=unopened)
        self._reasoning_filter = self._new_filter()
        self._content: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[Json] = []
        self._last: Json = {}

    def feed(self, event: Json) -> list[Json]:
        self.complete = self.ended = bool(event.get("done"))
        message = event.setdefault("message", {"role": "assistant", "content": ""})
        piece, thinking = content_text(message.get("content")), content_text(message.get("thinking"))
        self._content.append(piece)
        self._thinking.append(thinking)
        self._calls += message.get("tool_calls") or ()
        thought, message["content"] = split_delta(self._reasoning_filter, piece, last=self.ended)
        if thought:
            message["thinking"] = thinking + thought
        self._add_delta(thinking + thought, message["content"])
        self.begun = self.begun or bool(self._calls)
        self._last = event
        return [] if self.ended else [event]

    def is_idle(self, event: Json) -> bool:
        return not (event.get("done") or has_content(event.get("message")))

    def close(self) -> list[Json]:
        return [self._last]

    def whole(self) -> Json:
        message = {"content": "".join(self._content), "thinking": "".join(self._thinking)}
        return {**self._last, "message": {**message, "role": "assistant", "tool_calls": self._calls}}
