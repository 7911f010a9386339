"""The `exact` scorer: the answer is the expected text."""

from typing import Any

from callsite.core.case import Case
from callsite.core.score import Answer, Score, Scorer
from callsite.scoring.keys import as_word, check_no_assertion, plain_text, show


def read_key(key: Any) -> str:
    if isinstance(key, list | dict):
        raise ValueError(f'{show(key)} is not text. Put it in quotes, or use the "json" scorer.')
    return plain_text(check_no_assertion(as_word(key, "the exact answer")))


def _grade(answer: Answer, case: Case) -> Score:
    wanted, given = read_key(case.expected), plain_text(answer.strip())
    if given == wanted:
        return Score(passed=True)
    shared = min(len(wanted), len(given))
    same = next((index for index in range(shared) if wanted[index] != given[index]), shared)
    if same < 40:
        return Score(passed=False, reason=f"answered {show(given)}, not {show(wanted)}")
    return Score(
        passed=False,
        reason=f"after {same:,} characters it has {show(given[same:])}, not {show(wanted[same:])}",
    )


SCORER = Scorer(name="exact", grade=_grade, version="1", read_key=read_key)
