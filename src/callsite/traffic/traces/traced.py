"""One call as a trace holds it, and the reasons for which a row gives none."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from callsite.core.chat import Json, Usage

NOT_A_CALL = "not a chat call"
UNKNOWN_FORMAT = "in no format that callsite reads"
_FIRST_TIME, _LAST_TIME = 1e9, 1e10
_SNAPSHOT = re.compile(r"(?<=.)-(\d{4}-\d\d-\d\d|20\d{6}|[01]\d[0-3]\d)$")


class Skipped(Exception):
    """A row gives no call. The message finishes "N left out: ...", and holds none of the row's text."""


@dataclass(frozen=True, kw_only=True, slots=True)
class TracedCall:
    id: str
    """The same whenever this call is read."""
    tracer: str
    """What reported it. Two tracers may each report one call."""
    time: float | None
    body: Json
    """The request in a provider's protocol: OpenAI's, unless the trace kept the original."""
    answer: Json | None
    """The reply in the same protocol. None for a call that failed."""
    response_id: Any = None
    """For an answer that holds none."""
    provider: str = ""
    host: str = ""
    label: Any = None
    """The name of its prompt, agent or step."""
    usage: Usage | None = None
    """For an answer that holds none."""
    cost: float | None = None
    names_answerer: bool = False
    """Its model may be the name in the reply, which adds a date to the one that was asked for."""
    may_lack_schema: bool = False
    """It asked for JSON, in a format that does not say whether it gave a schema."""
    may_lack_settings: bool = False
    """Its reply shows thinking or JSON that its request, as traced, did not ask for."""


def no_content(fix: str) -> Skipped:
    return Skipped(f"the prompt or the reply is missing or masked. {fix}")


def undated(model: str) -> str:
    """The name that stands for a snapshot such as gpt-4o-2024-08-06."""
    return _SNAPSHOT.sub("", model)


def parsed(value: Any) -> Any:
    """Traces hold objects and lists either as they are or as JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value


def table(value: Any) -> Json:
    return found if isinstance(found := parsed(value), dict) else {}


def first(fields: Json, *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def seconds(value: Any) -> float | None:
    """From ISO 8601, which is UTC unless it says otherwise, or any usual unit since the epoch."""
    if not value:
        return None
    try:
        number = float(value)
    except ValueError:
        moment = datetime.fromisoformat(value.removesuffix(" UTC"))
        number = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not 0 <= number < _LAST_TIME * 1e9:
        raise ValueError("not a time")
    while number >= _LAST_TIME:
        number /= 1000
    return number if number >= _FIRST_TIME else None  # Such as a spreadsheet's count of days.


def amount(value: Any) -> float | None:
    """Loggers write a cost of 0 for a model whose price they do not know."""
    return number if 0 < (number := float(value or 0)) < 1e6 else None


def usage_of(prompt: Any, output: Any, read: Any = 0, written: Any = 0, reasoning: Any = 0) -> Usage | None:
    prompt, output, read, written, reasoning = (
        int(each or 0) for each in (prompt, output, read, written, reasoning)
    )
    if min(prompt, output, read, written, reasoning) < 0:
        raise ValueError("a negative count of tokens")
    if read + written > prompt:  # As Anthropic counts them, without the cached ones.
        prompt += read + written
    if not prompt:
        return None
    return Usage(
        input_tokens=prompt,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=reasoning,
    )
