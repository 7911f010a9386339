"""Writing a reply in a client's protocol."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from callsite.core.chat import Json, Outcome, Reply
from callsite.core.errors import CallFailed
from callsite.wire.codec import json_line
from callsite.wire.errors import HttpError
from callsite.wire.messages import arguments_object, assistant_message


@dataclass(frozen=True)
class Completion:
    """A reply, with the body that it came in."""

    reply: Reply
    protocol: str | None = None
    """That of `body`. None where there is only a reply."""
    body: Json | None = None
    raw: bytes | None = None
    """`body` as it came, unless it was streamed."""
    filtered: bool = False
    model: str | None = None
    """The name of the model whose server sent `body`."""
    holder: str | None = None
    """The identity of that upstream, if it has stored the client's own conversation and this reply."""
    verbatim: bool = False
    """A client of the same protocol gets `raw` as it is."""

    @cached_property
    def message(self) -> Json:
        """Kept, so that a tool call that came with no id is given only one."""
        return assistant_message(self.reply)

    @property
    def id(self) -> str | None:
        """The provider's, if a client of the same protocol gets it."""
        found = self.verbatim and self.body and (self.body.get("id") or self.body.get("responseId"))
        return found if isinstance(found, str) else None

    @property
    def calls(self) -> list[Json]:
        return list(self.message.get("tool_calls", ()))

    @property
    def finish(self) -> str:
        """Why it ended, as OpenAI's `finish_reason`."""
        if self.reply.outcome not in (Outcome.ANSWERED, Outcome.BROKEN_JSON):
            return "length"
        return "content_filter" if self.filtered else "tool_calls" if self.reply.tool_calls else "stop"

    def calls_with_objects(self) -> list[tuple[Json, Json]]:
        """Each tool call and its arguments, for the protocols that hold those as an object."""
        found = []
        for call in self.calls:
            try:
                found.append((call, arguments_object(call)))
            except CallFailed:
                if self.finish == "length":
                    continue  # The stop reason tells the client that the answer is not whole.
                raise CallFailed(
                    f'The model called "{call["function"]["name"]}" with arguments that are not a JSON '
                    "object, which this protocol cannot carry. Ask again, or give the route a fallback.",
                    Outcome.PROTOCOL,
                ) from None
        return found


class Writer(ABC):
    """Writes one reply. Across protocols, text is streamed as it comes, and tool calls follow whole."""

    stream_type: ClassVar[str] = "text/event-stream"

    def __init__(self, request_body: Json, model_id: str) -> None:
        self.request_body = request_body
        self.model_id = model_id
        self.written: Json | None = None
        """For a protocol with a history: the whole reply, if the client got it in place of the upstream's."""

    @abstractmethod
    def whole(self, completion: Completion) -> Json:
        """The body for a reply that came in another protocol."""

    @abstractmethod
    def patched(self, completion: Completion, body: Json) -> Json | None:
        """For a reply in this protocol: its body with the reply's text, or None if it needs no change."""

    @abstractmethod
    def deltas(self, thought: str, text: str) -> list[Json]: ...

    @abstractmethod
    def ending(self, completion: Completion) -> list[Json]:
        """The events that follow the deltas."""

    @abstractmethod
    def keep_alive(self) -> list[Json]:
        """Events that add nothing to the answer. A comment would not reset every client's idle timer."""

    @staticmethod
    @abstractmethod
    def error(error: HttpError) -> Json: ...

    def error_event(self, error: HttpError) -> bytes:
        return self.frames([self.error(error)])

    def frames(self, events: list[Json], *, last: bool = False) -> bytes:
        return b"".join(
            b"event: %b\ndata: %b\n\n" % (json_line(str(event["type"]))[1:-1], json_line(event))
            for event in events
        )
