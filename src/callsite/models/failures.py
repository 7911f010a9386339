"""Telling what a server's error means: try again, stop, or record an outcome."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from types import MappingProxyType
from typing import Any

from callsite.core.chat import Json, Outcome
from callsite.core.errors import CallFailed
from callsite.core.text import as_text, shorten

_MONEY = re.compile(
    r"insufficient_quota|credit.balance|billing_(error|not_active|hard_limit)|(usage|spend).limit"
    r"|insufficient (credit|balance|funds)|quota_?id\W+\w*perday|daily (quota|limit)"
)
_BLOCKED = re.compile(
    r"input was flagged|flagged_input|prompt was flagged|content management policy|content_policy_violation"
)
_BAD_KEY = re.compile(r"invalid_api_key|api.key.(not.valid|invalid|expired)|authentication_error")
_CROWDED = re.compile(r"context size has been exceeded|failed to find (a memory slot|free space in the kv)")
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|(prompt|input) is too long"
    r"|exceeds? (the )?(available |maximum )?context|longer than the (context|maximum model) length"
    r"|exceeds the maximum number of tokens|greater than the context length|request_too_large"
)
_UNSUPPORTED = re.compile(
    r"does(n't| not) support (tool|function|thinking|chat|image)|tool choice requires|requires? --jinja"
    r"|(tools?|tool use|function calling|response_format|json_schema)\W*( is| are)? (not |un)supported"
    r"|invalid schema for response_format"
)
_WRONG_ANSWERS = {
    Outcome.BROKEN_CALL: re.compile(
        r"error parsing tool call|tool_use_failed|failed to parse tool call|xml syntax error"
        r"|expected element type <|failed to parse input at pos.{0,4000}(tool_call|<function)"
    ),
    Outcome.BROKEN_JSON: re.compile(r"json_validate_failed|output_parse_failed|failed to parse input at pos"),
    Outcome.CUT_OFF: re.compile(r"could not finish the message because max_tokens"),
}
"""Errors that report what the model wrote. To leave them out would raise its accuracy."""
_TOOLS_NEED_NO_THINKING = re.compile(r"tools.*reasoning_effort|reasoning_effort.*tools")
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"')
_STATUSES = {"insufficient_quota": 429, "rate_limit_error": 429, "overloaded_error": 529}
_PROXY_TIMEOUTS = (408, 504, 524)
_STALE_S = 0.25
"""A connection that breaks sooner was an idle one that the server had closed."""

OVERFLOW_FIX = "Give the model a larger context (num_ctx, or its server's setting), or shorten the prompt."


class Rejected(CallFailed):
    """An error that a server sent, with what it said."""

    status: int = 0
    error: Json
    protocol: str = ""
    body: Any = None
    """All that the server sent, parsed if it was JSON."""
    headers: Mapping[str, str] = MappingProxyType({})
    bad_key: bool = False
    crowded: bool = False
    """The context pool that parallel calls share ran out, so this call may fit when it is alone."""


class Malformed(CallFailed):
    """A reply that cannot be read. The message quotes it."""

    is_json: bool = False
    """It may be a model's answer, and not the page of a wrong address."""


class Unreachable(CallFailed):
    """Nothing accepted the connection."""


class Broken(CallFailed):
    """The connection closed before the reply was whole."""


class BrokeOff(Broken):
    """That happened after the server had accepted the call, so it may be billed."""


class WorkerLost(BrokeOff):
    """The process that was making the call died. It is sent again, whatever the model's `retries`."""


class TimedOut(CallFailed):
    """The server took longer than the model's timeout."""


class Overdue(TimedOut):
    """The server took far longer than it usually does, or than clients wait."""


class ProviderCrashed(CallFailed):
    """A plugin raised something other than `CallFailed`."""


class HungUp(Exception):
    """The client has gone, or has stopped reading."""


def may_be_billed(failure: CallFailed, seconds: float) -> bool:
    """A server bills for what its model began to write, and not for a call that it turned away."""
    if isinstance(failure, Rejected):
        return failure.status in _PROXY_TIMEOUTS or failure.outcome in _WRONG_ANSWERS
    if isinstance(failure, Malformed):
        return failure.is_json
    return isinstance(failure, TimedOut | BrokeOff) or (isinstance(failure, Broken) and seconds > _STALE_S)


def read_error(body: Any) -> Json:
    """The error object in any of the shapes that servers send. It always has a `message`."""
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return {"message": as_text(error)}
    return {**error, "message": as_text(error.get("message") or error.get("detail") or error)}


def classify(status: int, body: Any, headers: Mapping[str, str]) -> Rejected:
    error = read_error(body)
    if status == 200:  # Ollama and llama.cpp can put an error inside a success.
        status = _status_within(error)
    failure = _meaning(status, error, f"HTTP {status}: {shorten(error['message'], 400).rstrip('.')}.")
    failure.status, failure.error, failure.body = status, error, body
    failure.headers = headers
    failure.bad_key = status == 401 or bool(_BAD_KEY.search(json.dumps(error).lower()))
    if failure.outcome is Outcome.UNAVAILABLE and not failure.fatal:
        failure.retry = headers.get("x-should-retry") != "false"
        failure.retry_after = retry_after(headers) if (wait := _delay_within(error)) is None else wait
    return failure


def _status_within(error: Json) -> int:
    code = error.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return _STATUSES.get(str(error.get("type")), 500)


def _delay_within(error: Json) -> float | None:
    """Google's servers give the wait among an error's details, in whichever protocol they speak."""
    found = _RETRY_DELAY.search(json.dumps(error.get("details")))
    return float(found[1]) if found else None


def _meaning(status: int, error: Json, said: str) -> Rejected:
    everything = json.dumps(error).lower()
    # First, since these quote the model, whose words could match any pattern below.
    for outcome, pattern in _WRONG_ANSWERS.items():
        if pattern.search(everything):
            return Rejected(said, outcome)
    if status in (400, 403) and _BLOCKED.search(everything):
        return Rejected(said, Outcome.BLOCKED)
    if status == 402 or (status in (400, 403, 429) and _MONEY.search(everything)):
        return Rejected(f"{said} The quota or credit is gone: top it up, then run again.", fatal=True)
    if status in (401, 403) or _BAD_KEY.search(everything):
        return Rejected(f"{said} Check the key in the variable that api_key_env names.", fatal=True)
    if _CROWDED.search(everything):
        failure = Rejected(f"{said} {OVERFLOW_FIX}", Outcome.OVERFLOW)
        failure.crowded = True
        return failure
    if status != 429 and _OVERFLOW.search(everything):
        return Rejected(f"{said} {OVERFLOW_FIX}", Outcome.OVERFLOW)
    if status == 400 and _TOOLS_NEED_NO_THINKING.search(everything):
        fix = 'It takes tools only with reasoning_effort "none": set thinking = false for this model.'
        return Rejected(f"{said} {fix}", Outcome.UNSUPPORTED)
    if _UNSUPPORTED.search(everything):
        return Rejected(said, Outcome.UNSUPPORTED)
    if status in (404, 405) or 300 <= status < 400 or "model_not_found" in everything:
        path = "" if "model" in everything else ', which for "openai:" usually ends in /v1'
        return Rejected(f"{said} Check the model's name and base_url{path}.", fatal=True)
    if status in (408, 409, 429) or status >= 500:
        return Rejected(said)
    return Rejected(said, Outcome.PROTOCOL)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asked us to wait, in any of its three spellings."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * scale
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    except ValueError:
        return None
