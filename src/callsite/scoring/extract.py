"""Finding the JSON or the code in an answer."""

import ast
import contextlib
import json
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from callsite.core.nesting import MAX_DEPTH, too_deep

_FENCE_MARK = re.compile(r"^[ \t]*```+[\w+-]*|```[ \t\r]*$", re.MULTILINE)
_OUTERMOST = re.compile(r"```[^\n]*\n(.*)\n[ \t]*```", re.DOTALL)
_FENCE_LINE = re.compile(r"(?P<indent>[ \t]*)(?P<mark>```+|~~~+)[ \t]*(?P<language>[\w+-]*)")
_DEFINITION = re.compile(r"^(async def|def|class) \w", re.MULTILINE)
_PYTHON = frozenset({"", "py", "python", "python3"})
_CITATIONS = re.compile(r"(?:[^\[{]*\w|(?=\[\d\] \w))(?: ?\[\d+(?:, ?\d+)*\][^\[{]*+)++(?=[\[{])")
_STRUCTURE = re.compile(r'\{\s*["}]|\[\s*["\[\]{]')
_MENTION = re.compile(r"[^\s:`][ \t]*`?(?:\[\s*\]|\{\s*\}|\[\d+\])")
_CLOSER = {"[": "]", "{": "}"}


def extract_json(text: str) -> Any:
    """The JSON in an answer: the whole text, else without code fences, else between its outermost brackets,
    else in its one fenced block, else its one object or list.

    Raises ValueError when there is none.
    """
    problem = "it holds no JSON" if text.strip() else "it is empty"
    for candidate in _candidates(text):
        try:
            return parse_json(candidate)
        except ValueError as error:
            if candidate.lstrip()[:1] in _CLOSER:
                problem = f"its JSON is not valid: {error}"
    raise ValueError(problem)


def stated_json(text: str) -> Any:
    """Like `extract_json`, but `[]`, `{}` or `[1]` in the middle of a sentence is prose, not an answer."""
    value = extract_json(text)
    slight = value in ([], {}) or (isinstance(value, list) and len(value) == 1 and type(value[0]) is int)
    if slight and "```" not in text and _MENTION.search(text):
        raise ValueError(f"it only mentions {json.dumps(value)} in a sentence")
    return value


def unfenced(text: str) -> str:
    """Strips the code fence from around JSON. Any other text is returned unchanged."""
    if text.lstrip().startswith("```"):
        with contextlib.suppress(ValueError):
            return json.dumps(extract_json(text), ensure_ascii=False, separators=(",", ":"))
    return text


def _candidates(text: str) -> Iterator[str]:
    yield (whole := text)
    if "```" in text:
        text = _FENCE_MARK.sub("", text)
        yield text
    if cited := _CITATIONS.match(text[:2000]):  # As in "From the text [1]: {...}".
        text = text[cited.end() :]
    starts = sorted(start for opener in _CLOSER if (start := text.find(opener)) >= 0)
    for start in starts:
        before, outer = text[:start], text[starts[0]]
        # A list inside an object that never closes is a fragment of the answer, not the answer.
        if before.count(outer) <= before.count(_CLOSER[outer]):
            end = text.rfind(_CLOSER[text[start]])
            yield text[start : end + 1] if end > start else text[start:]
    # The prose around a fence may have brackets of its own.
    if "```" in whole and len(blocks := _split(whole)[1]) == 1:
        yield blocks[0][1]
    elif sole := _sole_structure(text):
        yield sole


def _sole_structure(text: str) -> str | None:
    """The one object or list in prose whose other brackets, such as "[1]" and "{name}", are not JSON."""
    if (start := _STRUCTURE.search(text)) is None:
        return None
    try:
        end = json.JSONDecoder().raw_decode(text, start.start())[1]
    except (ValueError, RecursionError):
        return None
    around = text[: start.start()], text[end:]
    inside = any(part.count(opener) != part.count(_CLOSER[opener]) for part in around for opener in _CLOSER)
    empty = not text[start.start() + 1 : end - 1].strip()
    return None if inside or empty or _STRUCTURE.search(text, end) else text[start.start() : end]


def parse_json(text: str, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Strict JSON: no NaN, no infinity, and no nesting deep enough to overflow the stack later."""
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite, object_pairs_hook=pairs)
        deep = text.count("[") + text.count("{") > MAX_DEPTH and too_deep(value)
    except RecursionError:
        deep = True
    except ValueError as error:
        if "digits" in str(error):  # Python's own advice is to raise its limit.
            raise ValueError("a number in it is too long") from None
        raise
    if deep:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


def extract_code(text: str) -> str:
    """The Python in an answer, whether it is bare, fenced, or in a fence that never closes."""
    if ("```" not in text and "~~~" not in text) or _parses(text):
        return _tidy(text)
    lead, blocks = _split(text)
    if _DEFINITION.search(lead) and _parses(lead):
        return lead  # The first fence closes code that no fence opened.
    # A prompt inside the code may hold a fence of its own, which closes nothing.
    if (outermost := _OUTERMOST.search(text)) and len(blocks) > 1 and _parses(whole := _tidy(outermost[1])):
        return whole
    code = [block for language, block in blocks if language in _PYTHON and block]
    if not code:
        return next((block for _, block in blocks if block), lead)
    # Blocks after the last definition are examples of use, or of output.
    last = max((index for index, block in enumerate(code) if _DEFINITION.search(block)), default=0)
    return "\n\n".join([*filter(_is_part, code[:last]), code[last]])


def _is_part(block: str) -> bool:
    return bool(_DEFINITION.search(block)) or _parses(block)


def _split(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The text before the first fence, and each fenced block with its language."""
    lead: list[str] = []
    blocks: list[tuple[str, list[str]]] = []
    opened: re.Match[str] | None = None
    for line in text.replace("\r\n", "\n").split("\n"):
        fence = _FENCE_LINE.match(line)
        if opened is None and fence:
            opened = fence
            blocks.append((fence["language"].lower(), []))
        elif opened and fence and _closes(fence, opened):
            opened = None
        elif opened:
            blocks[-1][1].append(line)
        elif not blocks:
            lead.append(line)
    return _tidy("\n".join(lead)), [(language, _tidy("\n".join(lines))) for language, lines in blocks]


def _closes(fence: re.Match[str], opened: re.Match[str]) -> bool:
    # A fence that is indented further is inside a string literal.
    return fence["mark"].startswith(opened["mark"]) and len(fence["indent"]) < len(opened["indent"]) + 4


def _tidy(code: str) -> str:
    return textwrap.dedent(code.replace("\r\n", "\n")).strip()


def parse_code(code: str) -> ast.Module:
    """The code's syntax tree, or ValueError. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError as error:
        raise ValueError(error.msg + (f" on line {error.lineno}" if error.lineno else "")) from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None


def _parses(code: str) -> bool:
    try:
        parse_code(code)
    except ValueError:
        return False
    return True
