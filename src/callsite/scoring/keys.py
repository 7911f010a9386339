"""Helpers that the built-in scorers use to read answer keys."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from callsite.core.errors import suggest
from callsite.core.text import as_text, normal, shorten
from callsite.scoring.extract import parse_json

Phrases: TypeAlias = Sequence[str | Sequence[str]]
"""Texts to look for. A nested list stands for any one of its members."""

_ASSERTION = re.compile(
    r"\s*(?:not-)?(?:(?:i?contains(?:-\w+)?|equals|starts-with|regex|llm-rubric|model-graded-\w+|factuality"
    r"|(?:similar|levenshtein)\([\d.]+\)):|(?:is|contains)-(?:json|sql|xml)$"
    r"|(?:javascript|python|fn):(?=.*\boutput\b))"
)


def show(value: Any, width: int = 80) -> str:
    """Formats a value for a reason or an error message."""
    return shorten(json.dumps(value, ensure_ascii=False, default=str), width)


def plain_text(text: str) -> str:
    """With one form of each accent and line end, which a key and an answer need not share."""
    return normal("NFC", text.replace("\r\n", "\n"))


def from_cell(key: Any) -> Any:
    """The list or object that a spreadsheet cell holds as JSON. Any other key is returned unchanged."""
    if not isinstance(key, str) or not key.lstrip().startswith(("[", "{")):
        return key
    try:
        return parse_json(key.strip(), _unique)
    except ValueError as error:
        raise ValueError(
            f"{shorten(key, 60)} is not valid JSON ({error}). Fix it, using straight double quotes."
        ) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError(f'"{Counter(name for name, _ in pairs).most_common(1)[0][0]}" is given twice')
    return fields


def as_word(key: Any, what: str) -> str:
    """A text, number or boolean, as text."""
    if not isinstance(key, str | int | float) or (isinstance(key, float) and not math.isfinite(key)):
        raise ValueError(f"{show(key)} is not {what}. Write it as text.")
    if not (text := as_text(key).strip()):
        raise ValueError(f"{what} cannot be empty. Fill it in.")
    return text


def check_no_assertion(key: str) -> str:
    """Refuses promptfoo's `type:value` syntax, which no answer would ever match."""
    if _ASSERTION.match(key):
        raise ValueError(
            f'{show(key)} is a promptfoo assertion. Name its column "__expected", and set scorer = "regex".'
        )
    return key


def check_fields(fields: Mapping[str, Any], known: Sequence[str], what: str) -> None:
    for name in fields:
        if name not in known:
            raise ValueError(f'{what} has no field "{name}". {suggest(str(name), known)}')


def check_flag(fields: Mapping[str, Any], name: str) -> None:
    if not isinstance(fields.get(name, False), bool):
        raise ValueError(f'"{name}" is {show(fields[name])}. Write true or false.')


def read_names(names: Any, what: str) -> list[str]:
    """A list of names, or one text with commas between them."""
    listed = names.split(",") if isinstance(names, str) else names
    if not isinstance(listed, list | tuple) or not all(isinstance(n, str) and n.strip() for n in listed):
        raise ValueError(f'{show(names)} is not a list of {what}. Write it as ["one", "another"].')
    return [name.strip() for name in listed]


def read_phrases(key: Mapping[str, Any]) -> dict[str, Phrases]:
    """Those of `must_contain` and `must_not_contain` that the key has, each as a list."""
    found: dict[str, Phrases] = {}
    for name in ("must_contain", "must_not_contain"):
        if (given := key.get(name)) is not None:
            listed = given if isinstance(given, list | tuple) else [given]
            found[name] = [
                [_phrase(one, name) for one in item]
                if isinstance(item, list | tuple) and item
                else _phrase(item, name)
                for item in listed
            ]
    for needed in found.get("must_contain", ()):
        if all(phrase_faults(option, found, ("must_not_contain",)) for option in _options(needed)):
            raise ValueError(f'"must_not_contain" rules out {show(needed)}, so nothing can pass. Drop one.')
    return found


def _phrase(item: Any, name: str) -> str:
    word = as_word(item, f'a phrase in "{name}"')
    return item if isinstance(item, str) else word


def _options(phrase: str | Sequence[str]) -> Sequence[str]:
    return [phrase] if isinstance(phrase, str) else phrase


def phrase_faults(
    text: str, key: Mapping[str, Any], rules: Sequence[str] = ("must_contain", "must_not_contain")
) -> list[str]:
    """How the text breaks the key's `must_contain` and `must_not_contain`, ignoring case."""
    folded = plain_text(text).casefold()
    faults = []
    for rule in rules:
        for phrase in key.get(rule, ()):
            present = [option for option in _options(phrase) if plain_text(option).casefold() in folded]
            if rule == "must_contain" and not present:
                faults.append(f"lacks {' or '.join(map(show, _options(phrase)))}")
            elif rule == "must_not_contain" and present:
                faults.append(f"holds {show(present[0])}, which it must not")
    return faults


def listing(faults: Sequence[str], most: int = 4) -> str:
    """Faults as one reason of bounded length."""
    more = f"; and {len(faults) - most:,} more" if len(faults) > most else ""
    return "; ".join(faults[:most]) + more
