"""Reading one streamed reply."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from callsite.core.chat import Json
from callsite.wire.reasoning import ReasoningFilter


class StreamReader(ABC):
    """Follows a stream's events. It patches them for a client of the same protocol, collects the text deltas
    for a client of another, and builds the body that the server would have sent unstreamed."""

    sse: ClassVar[bool] = True
    """Server-sent events, as against JSON lines."""

    def __init__(self, *, unopened: bool = False) -> None:
        """`unopened`: expect reasoning that has only a closing tag."""
        self.begun = False
        """Some of the answer has come, and not only a preamble such as the role."""
        self.complete = False
        """The server has said that the answer is whole."""
        self.ended = False
        """No more events will come."""
        self._keeps_reasoning = False
        self._made: ReasoningFilter | None = None
        self._unopened = unopened
        self._deltas: list[tuple[str, str]] = []

    @abstractmethod
    def feed(self, event: Json) -> list[Json]:
        """The events to relay now. One that tells a client that the answer is over waits for `close`."""

    @abstractmethod
    def close(self) -> list[Json]:
        """The last events to relay."""

    @abstractmethod
    def whole(self) -> Json: ...

    def error_in(self, event: Json) -> Any:
        """The error body, if this event reports a failure."""
        return event if event.get("error") or "error" in (event.get("type"), event.get("object")) else None

    def is_idle(self, event: Json) -> bool:
        """Whether it adds nothing to the answer, and only keeps the connection open."""
        return event.get("type") in ("ping", "keepalive")

    def done(self) -> None:
        """The server has sent `[DONE]`."""
        self.ended = True

    def take_deltas(self) -> list[tuple[str, str]]:
        """The reasoning and the text that have come since the last call, in pairs."""
        deltas, self._deltas = self._deltas, []
        return deltas

    def keep_reasoning(self) -> None:
        """Leaves in the text any reasoning that the model writes there. Call it before the first event."""
        self._keeps_reasoning = True
        if self._made:
            self._made.turn_off()

    def _new_filter(self) -> ReasoningFilter:
        self._made = ReasoningFilter(unopened=self._unopened)
        if self._keeps_reasoning:
            self._made.turn_off()
        return self._made

    def _add_delta(self, thought: str, text: str) -> None:
        if thought or text:
            self.begun = True
            self._deltas.append((thought, text))


def has_content(message: Json | None) -> bool:
    return any(value for name, value in (message or {}).items() if name != "role")


def split_delta(reasoning: ReasoningFilter, piece: str, *, last: bool) -> tuple[str, str]:
    thought, text = reasoning.feed(piece) if piece else ("", "")
    if not last:
        return thought, text
    more_thought, more_text = reasoning.flush()
    return thought + more_thought, text + more_text
