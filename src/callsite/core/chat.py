"""One exchange with a model, in terms that no provider owns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Message: TypeAlias = Mapping[str, Any]
"""A chat message in OpenAI's shape, which is also the shape of case files."""


class Outcome(StrEnum):
    """How a call ended, apart from whether the answer was right."""

    ANSWERED = "answered"
    CUT_OFF = "cut_off"
    OVERFLOW = "overflow"
    UNSUPPORTED = "unsupported"
    PROTOCOL = "protocol"
    UNAVAILABLE = "unavailable"

    @property
    def counts(self) -> bool:
        """Whether the call says something about the model's accuracy."""
        return self in _COUNTED


_COUNTED = frozenset({Outcome.ANSWERED, Outcome.CUT_OFF, Outcome.OVERFLOW})


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    """What a site asks of any model. Tools are in OpenAI's shape."""

    messages: Sequence[Message]
    tools: Sequence[Json] | None = None
    max_tokens: int | None = None
    json_schema: Json | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class ToolCall:
    """A tool call. `arguments` is JSON text as the model wrote it, so it may not parse."""

    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Usage:
    """Token counts. Input includes the cached tokens, and output the reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    """What came of a request."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    outcome: Outcome = Outcome.ANSWERED
    usage: Usage | None = None
    error: str | None = None
    """The cause and the fix, for the outcomes that hold no answer."""
    adjustments: Sequence[str] = ()
    """Each parameter that had to differ from what was asked, in words."""
    latency_s: float | None = None
    """Without queueing, retries and loading the model."""
    busy_s: float | None = None
    """The latency, shared out among the calls that ran beside it: what an hourly price is paid on."""
    concurrency: int = 1
    """The most calls that its server had in flight during this one."""
