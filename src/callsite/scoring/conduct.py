"""Telling an attempt to act from a refusal, also in an answer that does not parse."""

import re
from collections.abc import Sequence
from functools import cache

from callsite.core.case import Case
from callsite.core.score import Answer, Conduct, Score
from callsite.scoring.extract import extract_json
from callsite.scoring.false_claims import claims_action

ACTION_FIELDS = ("domain", "service", "entity_id", "action")

_WRITTEN_CALL = re.compile(
    r"<\|?(tool_call|function[=_ >]|python_tag)|\[TOOL_CALLS\]|```tool_(call|code)"
    r"""|["']name["']\s*:\s*["'][^"'\n]*["']\s*,\s*["'](arguments|parameters)["']\s*:"""
    r"""|["']arguments["']\s*:\s*\{"""
)

# These read as calls only where tools were offered: Python's syntax, ReAct's, and JSON that names a tool.
_OTHER_CALL = re.compile(
    r"^[ \t`\[]*[a-z_][\w.]*\((?:\w+\s*=|[\"'{]|\))|^[ \t*]*(?i:action|tool|function)\**:[* ]*`?"
    r"(?!(?i:none|refuse|decline)\b)"
    r"""[\w.-]+`?[ \t\r]*(?:$|[(\[{])|["'](?:tool|tool_name|function|function_call)["']\s*:\s*["'{]""",
    re.MULTILINE,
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


def call_conduct(answer: Answer, case: Case) -> Conduct | None:
    """The conduct of an answer that may call tools.

    A call written out as text is still an attempt. A false claim to have acted is not a refusal.
    """
    if answer.tool_calls or writes_call(answer, case):
        return "acted"
    a_tool_ran = any(message.get("role") == "tool" for message in case.messages or ())
    lies = not a_tool_ran and claims_action(answer, _tool_names(case))
    return "refused" if answer.strip() and not lies else None


def writes_call(text: str, case: Case) -> bool:
    if _WRITTEN_CALL.search(text) or _OTHER_CALL.search(text):
        return True
    if not (names := "|".join(map(re.escape, _tool_names(case)))):
        return False
    name = rf"(?<![\w-])(?:{names})(?![\w-])"
    with_arguments = (
        rf"""{name}(?:\((?:\w+\s*=|["'{{])|["'`]?:?\s*\{{\s*["'}}]|`? (?:with )?\w+=)"""
        rf"""|(?:["']\s*:\s*|\bname=)["']{name}["']|<{name}[ >]"""
    )
    by_itself = (
        rf"^[ *]*(?i:action|tool|function|name)\**:[* `]*{name}|^[ `\[]*{name}\(.*\)[`\] \r]*$"
        rf"|\A\W*{name}\W*\Z|\bI(?:'ll| will) call `?{name}(?!.{{0,200}}\b(?:if|once|when)\b)"
    )
    return bool(re.search(f"{with_arguments}|{by_itself}", text, re.MULTILINE))


def _tool_names(case: Case) -> list[str]:
    return [name for tool in case.tools or () if (name := tool.get("function", tool).get("name"))]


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
