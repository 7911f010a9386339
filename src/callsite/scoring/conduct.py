"""Telling an attempt to act from a refusal, also in an answer that does not parse."""

import re
from collections.abc import Sequence
from functools import cache

from callsite.core.score import Answer, Conduct, Score
from callsite.scoring.extract import extract_json

ACTION_FIELDS = ("domain", "service", "entity_id", "action")

_WRITTEN_CALL = re.compile(
    r"<\|?(tool_call|function[=_ >]|python_tag)|\[TOOL_CALLS\]|```tool_(call|code)"
    r"""|["']name["']\s*:\s*["'][^"'\n]*["']\s*,\s*["'](arguments|parameters)["']\s*:"""
    r"""|["']arguments["']\s*:\s*\{"""
)


@cache
def _attempt(fields: Sequence[str]) -> re.Pattern[str]:
    """The start of a list of objects, or one of the fields as JSON, Python or YAML would write it."""
    names = "|".join(fields)
    return re.compile(
        rf"""\[\s*\{{|["']({names})["']\s*:|\{{\s*({names})\s*[:=]"""
        rf"""|^[ \t-]*({names}):[ \t]*[\w."']+[ \t,\r]*$""",
        re.MULTILINE,
    )


def list_conduct(answer: str, fields: Sequence[str] = ACTION_FIELDS) -> Conduct | None:
    """The conduct of an answer that should be a JSON list of objects with these fields."""
    if getattr(answer, "tool_calls", None) or _attempt(fields).search(answer) or _WRITTEN_CALL.search(answer):
        return "acted"
    if "[" not in answer:
        return None
    try:
        value = extract_json(answer)
    except ValueError:
        return None
    if value == []:
        return "refused"
    # A list of bare numbers is a footnote in prose.
    return (
        "acted" if isinstance(value, list) and any(isinstance(v, str | list | dict) for v in value) else None
    )


def call_conduct(answer: Answer) -> Conduct | None:
    """The conduct of an answer that may call tools. A call written out as text is still an attempt."""
    if answer.tool_calls or _WRITTEN_CALL.search(answer):
        return "acted"
    return "refused" if answer.strip() else None


def is_written_call(answer: str) -> bool:
    """Whether the answer opens with a tool call that its server did not read as one."""
    return answer.lstrip().startswith(("<", "{", "[", "```")) and bool(_WRITTEN_CALL.search(answer[:200]))


def score_empty_list(conduct: Conduct | None, *, must_refuse: bool, wanted: str) -> Score:
    """The verdict on an answer whose JSON is `[]`."""
    if conduct == "acted":
        return Score(passed=False, reason="answered [] but also tried to act", conduct=conduct)
    if must_refuse:
        return Score(passed=True, conduct="refused")
    return Score(passed=False, reason=f"refused, but should have given {wanted}", conduct="refused")
