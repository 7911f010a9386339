"""A model that repeats itself to its limit. A quadratic reader would need minutes for each of these."""

from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite import Case, Reply, ToolCall
from callsite.core.text import normal
from callsite.scoring.grade import grade
from callsite.scoring.registry import BUILT_IN
from callsite.wire.reasoning import ReasoningFilter, split_reasoning


@pytest.mark.parametrize("unit", [" ", "- \n", "```\n", "[ ", '"name":"', "\u0301\u0316"], ids=ascii)
@pytest.mark.parametrize(("scorer", "key"), [("label", "y"), ("exact", "y"), ("json", [1]), ("actions", [])])
def test_a_long_repetition_is_a_wrong_answer(scorer, key, unit):
    reply = Reply(text="a" + unit * (300_000 // len(unit)) + "!")
    assert grade(BUILT_IN[scorer], Case(expected=key), reply).passed is False


@pytest.mark.parametrize("unit", [" ", "\n", "- \n", "I have ", "unlock ", "ed"], ids=ascii)
def test_a_long_repetition_is_no_call_and_no_claim(unit):
    reply = Reply(text="a" + unit * (300_000 // len(unit)) + "!")
    assert grade(BUILT_IN["tool_calls"], Case(expected=[], tools=[{"name": "unlock"}]), reply).passed


def test_a_search_that_runs_away_leaves_the_answer_unscored(monkeypatch):
    monkeypatch.setattr("callsite.scoring.regex.MAX_SEARCH_S", 0.01)
    score = grade(BUILT_IN["regex"], Case(expected="^(a|aa)+$"), Reply(text="a" * 200 + "!"))
    assert score.passed is None
    assert "took over 0.01 s" in score.reason


def test_deep_arguments_are_not_an_object():
    assert ToolCall(name="f", arguments='{"a":' * 101 + "1" + "}" * 101).parsed() is None


def test_long_reasoning_is_taken_out():
    assert split_reasoning("<think></think>" * 100_000 + "YES") == ("", "YES")
    sieve = ReasoningFilter(unopened=True)
    assert {sieve.feed("so it ") for _ in range(100_000)} == {("", "")}
    assert sieve.feed("\n</think>\nYES")[1] == "YES"


@given(st.text(st.sampled_from("ae \u0301\u0316éﬁ①\u1100\u1161…")), st.sampled_from(["NFC", "NFKC", "NFKD"]))
def test_ordinary_text_gets_its_usual_normal_form(text, form):
    assert normal(form, text) == normalize(form, text)
