import tomllib
from pathlib import Path

import pytest

from tests.support.netbox import grade

ANSWERS = tomllib.loads(Path(__file__).with_name("answers.toml").read_text(encoding="utf-8"))


def misread(right, wrong):
    return [
        (case_id, answer)
        for case_id, answers in ANSWERS.items()
        for kind, passes in ((right, True), (wrong, False))
        for answer in answers.get(kind, ())
        if grade(case_id, answer).passed is not passes
    ]


def test_right_answers_pass_and_wrong_ones_fail_in_many_wordings():
    assert misread("right", "wrong") == []


@pytest.mark.xfail(reason="rules of wording have no grasp of meaning", strict=True)
def test_the_known_limits():
    assert misread("right_misread", "wrong_misread") == []
