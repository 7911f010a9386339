"""Treating one model's answer as the key for others'."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from callsite.core.case import Case
from callsite.core.chat import Outcome, Reply, Request
from callsite.core.score import Scorer
from callsite.scoring.actions import read_actions
from callsite.scoring.extract import extract_json, parse_json
from callsite.scoring.grade import grade

_MOST = 0.8
_LABEL_WORDS = 3
_ACTION_FIELDS = ("domain", "service", "entity_id", "service_data")


def suggest_scorer(replies: Sequence[Reply]) -> str:
    """The built-in scorer that fits the shape of a site's answers. Free text gets "exact"."""

    def mostly(test: Callable[[str], bool]) -> bool:
        return sum(test(reply.text.strip()) for reply in replies) >= _MOST * len(replies)

    if any(reply.tool_calls for reply in replies):
        return "tool_calls"
    if mostly(_is_json):
        return "actions" if mostly(_is_actions) else "json"
    return "label" if mostly(_is_label) else "exact"


def _is_json(text: str) -> bool:
    try:
        return text.startswith(("[", "{", "```")) and isinstance(extract_json(text), list | dict)
    except ValueError:
        return False


def _is_actions(text: str) -> bool:
    try:
        read_actions(text)
    except ValueError:
        return False
    return True


def _is_label(text: str) -> bool:
    return 0 < len(text.split()) <= _LABEL_WORDS and len(text) <= (40 if text.isascii() else 12)


def keyed_case(request: Request, reply: Reply, scorer: Scorer) -> Case | None:
    """The request with the reply as its key, or None if the reply itself would not pass by that key."""
    if reply.outcome is not Outcome.ANSWERED or not (reply.text.strip() or reply.tool_calls):
        return None
    try:
        key = _key(reply, scorer.name)
        case = Case(messages=request.messages, tools=request.tools, expected=key, vars={"confirmed": False})
        case = replace(case, expected=scorer.read_key(key)) if scorer.read_key else case
    except ValueError:
        return None
    score = grade(scorer, case, reply)
    return case if score and score.passed else None


def _key(reply: Reply, scorer: str) -> Any:
    text = reply.text.strip()
    if scorer == "tool_calls":
        return [
            {"name": call.name, "arguments": parse_json(call.arguments.strip() or "{}")}
            for call in reply.tool_calls
        ]
    if scorer == "actions":
        return [{name: each[name] for name in _ACTION_FIELDS if name in each} for each in read_actions(text)]
    if scorer == "label":
        return text if _is_label(text) else " ".join(text.split()[:1])
    if scorer == "regex":
        return re.escape(text)
    return extract_json(text) if scorer == "json" or (scorer != "exact" and _is_json(text)) else text
