"""The `regex` scorer: the expected pattern is found in the answer."""

import re
from typing import Any

from callsite.core.case import Case
from callsite.core.score import Answer, Score, Scorer
from callsite.core.text import shorten
from callsite.scoring.keys import as_word


def read_key(key: Any) -> str:
    word = as_word(key, "a pattern")
    pattern = key if isinstance(key, str) else word
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"{shorten(pattern, 60)} is not a regular expression ({error}). "
            "Put a backslash before each sign that stands for itself."
        ) from None
    return pattern


def _grade(answer: Answer, case: Case) -> Score:
    pattern = read_key(case.expected)
    if re.search(pattern, answer.strip()):
        return Score(passed=True)
    return Score(passed=False, reason=f"nothing in the answer matches {shorten(pattern, 80)}")


SCORER = Scorer(name="regex", grade=_grade, version="1", read_key=read_key)
