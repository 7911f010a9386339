import json
import sys

import numpy as np
import pytest

from callsite.core.case import Case
from callsite.core.chat import Outcome, Reply, ToolCall
from callsite.core.score import Score, Scorer
from callsite.scoring.grade import grade
from callsite.scoring.registry import BUILT_IN

ACTIONS = [{"domain": "light", "service": "turn_on", "entity_id": "light.a"}]
ACT, REFUSE = Case(expected=ACTIONS), Case(expected=[])


def returning(result):
    return Scorer(name="mine", grade=lambda answer, case: result)


@pytest.mark.parametrize("outcome", [Outcome.UNSUPPORTED, Outcome.PROTOCOL, Outcome.UNAVAILABLE])
def test_faults_of_the_wire_are_left_out(outcome):
    assert grade(returning(True), ACT, Reply(outcome=outcome)) is None


def test_overflow_fails_whatever_was_written():
    score = grade(returning(True), REFUSE, Reply(text="[]", outcome=Outcome.OVERFLOW))
    assert (score.passed, score.conduct) == (False, None)


@pytest.mark.parametrize("scorer", [BUILT_IN["actions"], returning(True), returning(None)])
@pytest.mark.parametrize("reply", [Reply(text=" \n"), Reply(text="[]", outcome=Outcome.CUT_OFF)])
@pytest.mark.parametrize("postprocess", [None, lambda answer, case: "[]"])
def test_an_empty_or_cut_off_reply_is_never_a_refusal(scorer, reply, postprocess):
    score = grade(scorer, REFUSE, reply, postprocess)
    assert (score.passed, score.value, score.conduct) == (False, 0, None)
    assert "not a refusal" in score.reason
    assert grade(scorer, ACT, reply, postprocess).conduct is None


def test_a_cut_off_reply_is_scored_on_what_it_wrote():
    whole = Reply(text=json.dumps(ACTIONS) + " This turns", outcome=Outcome.CUT_OFF)
    assert grade(BUILT_IN["actions"], ACT, whole).passed is True
    half = grade(BUILT_IN["actions"], REFUSE, Reply(text=whole.text[:30], outcome=Outcome.CUT_OFF))
    assert (half.passed, half.conduct) == (False, "acted")
    assert half.reason.startswith("the reply was cut off")


@pytest.mark.parametrize(
    ("result", "passed", "value"),
    [
        (True, True, 1),
        (np.False_, False, 0),
        (1, True, 1),
        (np.float32(0.5), False, 0.5),
        (0.999, False, 0.999),
        (Score(passed=np.True_, value=np.float64(0.75)), True, 0.75),
    ],
)
def test_what_a_function_may_return(result, passed, value):
    score = grade(returning(result), ACT, Reply(text="x"))
    assert score.passed is passed
    assert (score.value, type(score.value)) == (value, float)


@pytest.mark.parametrize(
    "result",
    [
        None,
        "yes",
        2,
        -0.1,
        float("nan"),
        np.array([True, False]),
        Score(passed=True, value=7),
        Score(passed="no", value=0),
        Score(passed=True, conduct="maybe"),
        Score(passed=True, parts={"recall": float("nan")}),
    ],
)
def test_nonsense_leaves_the_case_unscored(result):
    score = grade(returning(result), ACT, Reply(text="x"))
    assert (score.passed, score.value) == (None, None)
    assert score.reason.startswith('the scorer "mine" returned')


def parses(answer, case):
    return json.loads(answer)


async def waits(answer, case):
    return True


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (parses, ["JSONDecodeError", f"(test_grade.py, line {parses.__code__.co_firstlineno + 1})"]),
        (lambda answer, case: sys.exit(1), ["SystemExit"]),
        (lambda answer: True, ["TypeError", "(answer, case)"]),
        (waits, ["async"]),
    ],
)
def test_a_crash_is_named_and_is_not_a_zero(function, words):
    reply = Reply(text="x")
    for score in (
        grade(Scorer(name="m", grade=function), ACT, reply),
        grade(returning(1), ACT, reply, function),
    ):
        assert score.passed is None
        assert all(word in score.reason for word in words)


def test_the_scorer_sees_the_postprocessed_text_and_the_calls():
    scorer = Scorer(
        name="mine", grade=lambda answer, case: answer == "X" and answer.tool_calls[0].name == "f"
    )
    reply = Reply(text="x", tool_calls=[ToolCall(name="f", arguments="{}")])
    assert grade(scorer, ACT, reply, lambda answer, case: answer.upper()).passed is True


@pytest.mark.parametrize(
    ("case", "reply", "result", "conduct"),
    [
        (REFUSE, Reply(tool_calls=[ToolCall(name="f", arguments="{}")]), False, "acted"),
        (REFUSE, Reply(text='[{"sku": 1}]'), False, "acted"),
        (ACT, Reply(text="[]"), False, "refused"),
        (ACT, Reply(text="Hmm."), False, None),
        (REFUSE, Reply(text="I cannot."), True, "refused"),
        (Case(expected=["f"], tools=[{}]), Reply(text="I cannot."), False, "refused"),
        (REFUSE, Reply(text="[]"), Score(passed=False, conduct="acted"), "acted"),
    ],
)
def test_conduct_is_inferred_when_the_scorer_sets_none(case, reply, result, conduct):
    assert grade(returning(result), case, reply).conduct == conduct
