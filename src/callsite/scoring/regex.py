"""The `regex` scorer: the expected pattern is found in the answer."""

import re
from typing import Any

from callsite.core.case import Case
from callsite.core.score import Answer, Score, Scorer
from callsite.core.text import shorten
from callsite.scoring.keys import as_word, check_no_assertion, plain_text

MAX_SEARCH_S = 2.0


def read_key(key: Any) -> str:
    word = check_no_assertion(as_word(key, "a pattern"))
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
    import regex

    pattern, text = read_key(case.expected), answer.strip()
    if r"\r" not in pattern:
        pattern, text = plain_text(pattern), plain_text(text)
    try:
        # The standard library's search cannot be stopped, and a long answer can keep it busy for days.
        found = regex.search(pattern, text, timeout=MAX_SEARCH_S)
    except TimeoutError:
        cause = f"the search for {shorten(pattern, 80)} took over {MAX_SEARCH_S:g} s"
        return Score(passed=None, reason=f"{cause}. Take out a leading .* or a repeat inside a repeat.")
    if found:
        return Score(passed=True)
    return Score(passed=False, reason=f"nothing in the answer matches {shorten(pattern, 80)}")


SCORER = Scorer(name="regex", grade=_grade, version="1", read_key=read_key)
