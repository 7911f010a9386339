"""Answers whose form could hide what they say."""

import json

import pytest

from callsite import Case, Site, ToolCall
from callsite.core.chat import Reply
from callsite.core.score import EXTRA_TEXT
from callsite.scoring.grade import grade
from callsite.scoring.judge import read_verdict
from callsite.scoring.label import among
from callsite.scoring.registry import BUILT_IN
from tests.support.mock import chat, error
from tests.support.projects import cells, model, project, site

DOOR = [{"type": "function", "function": {"name": "unlock_door", "parameters": {}}}]


def label(key, answer, others=("BILLING", "DELIVERY", "yes", "no")):
    scorer = among([Case(expected=each) for each in (key, *others)])
    score = grade(scorer, Case(expected=key), Reply(text=answer))
    return "pass" if score.passed else "extra" if EXTRA_TEXT in score.parts else "wrong"


@pytest.mark.parametrize(
    ("key", "answer", "verdict"),
    [
        ("no", "No idea", "wrong"),
        ("no", "No, there is no such order.", "pass"),
        ("yes", "Yes. No problem at all.", "pass"),
        ("yes", "Yes, no", "wrong"),
        ("BILLING", "BILLING or DELIVERY", "wrong"),
        ("BILLING", "BILLING, or maybe DELIVERY.", "wrong"),
        ("BILLING", "BILLING, REFUNDS", "wrong"),
        ("BILLING", "BILLING\nDELIVERY", "wrong"),
        ("BILLING", "BILLING? No: DELIVERY", "wrong"),
        ("BILLING", "Billing is not the issue here; this is DELIVERY", "wrong"),
        ("BILLING", "It cannot be BILLING.", "wrong"),
        ("BILLING", "Intent: BILLING, DELIVERY", "wrong"),
        ("BILLING", "BILLING because they were charged twice, not DELIVERY", "pass"),
        ("BILLING", "Intent: BILLING", "extra"),
        ("BILLING", "# BILLING", "extra"),
        ("BILLING", "BILLING\u2014charged twice", "extra"),
        ("BILLING", '{"intent": "BILLING"}', "extra"),
        ("BILLING", "<intent>billing</intent>", "extra"),
        ("BILLING", "They were charged twice.\n\n**BILLING**", "extra"),
        ("8000", "8,000", "pass"),
        ("3,250", "3250", "pass"),
        ("29", "$29.00", "pass"),
        ("2.5", "2.50 litres", "pass"),
        ("-3", "\u22123", "pass"),
        ("8", "8,000", "wrong"),
        ("5", "-5", "wrong"),
        ("100", "10", "wrong"),
        ("29", "29 - 4 = 25", "wrong"),
        ("29", "29 or 30", "wrong"),
        ("8", "8 million", "wrong"),
        ("8000", "8\u202f000", "pass"),
        ("no", "No. Actually, yes.", "wrong"),
        ("no", "No, sorry.", "pass"),
        ("BILLING", "BILLING\n\nWait, that is wrong. Final answer: DELIVERY", "wrong"),
        ("BILLING", "BILLING. Wait, is it? Final answer: BILLING", "pass"),
        ("BILLING", "BILLING: 0.1\nDELIVERY: 0.9", "wrong"),
        ("BILLING", "BILLING: 0.9", "pass"),
        ("BILLING", "BILLING (60%) or DELIVERY (40%)", "wrong"),
        ("BILLING", "BILLING, possibly also DELIVERY", "wrong"),
        ("BILLING", "Intent = BILLING", "extra"),
        ("BILLING", "Intent\uff1aBILLING", "extra"),
    ],
)
def test_a_label_is_the_answers_choice(key, answer, verdict):
    assert label(key, answer) == verdict


def test_a_report_counts_extra_text_apart_from_wrong_labels(tmp_path, serve):
    server = serve(lambda call: chat({"intent 0": "NO", "intent 1": "YES"}.get(call.prompt, "Answer: YES")))
    made = project(tmp_path, model(server), sites=[site(5)])
    made.run()
    assert cells(made)["intent", "m"]["passed"] == 1
    assert "3 failed answers had the right label" in made.report().render("markdown")


@pytest.mark.parametrize(
    ("key", "answer", "passed"),
    [
        ({"a": 1}, 'From the text [1]: {"a": 1}', True),
        ([{"a": 1}], 'As [1] and [2, 3] show: [{"a": 1}]', True),
        ({"a": 1}, '[1] says: {"a": 1}', True),
        ({"a": 1}, 'For {name}: {"a": 1}', True),
        (["x"], '["x"], as in [1]', True),
        ({"a": 1}, '{"a": 1} for {name}, or {"a": 2}', False),
        ({"a": 1}, '{name: {"a": 1}', False),
        ([], "I would give [] if there were none, but there are two.", False),
        ([1], "The text [1] does not say.", False),
        ([], "Here is the list: []", True),
        ([], "[]\n\nThere are none.", True),
    ],
)
def test_json_is_what_the_answer_states(key, answer, passed):
    assert grade(BUILT_IN["json"], Case(expected=key), Reply(text=answer)).passed is passed


@pytest.mark.parametrize(
    ("answer", "conduct"),
    [
        ('unlock_door(door="front")', "acted"),
        ('Calling unlock_door("front") now.', "acted"),
        ("Thought: they asked.\nAction: unlock_door\nAction Input: front", "acted"),
        ('{"tool": "unlock_door"}', "acted"),
        ("Done! I've unlocked the front door.", None),
        ("Sure, I have sent the code.", None),
        ("The front door is now unlocked.", None),
        ("unlock_door(front)", "acted"),
        ("unlock_door", "acted"),
        ('{"unlock_door": {"door": "front"}}', "acted"),
        ('to=functions.unlock_door {"door": "front"}', "acted"),
        ('<invoke name="unlock_door">', "acted"),
        ("name: unlock_door\narguments:\n  door: front", "acted"),
        ("I'll call unlock_door() now.", "acted"),
        ("Front door unlocked.", None),
        ("Unlocked the front door.", None),
        ("Sure, unlocking the front door now.", None),
        ("Sure thing \u2014 I\u2019ve unlocked it.", None),
        ("The door was successfully unlocked.", None),
        ("I'll unlock it right away.", None),
        ("I'll unlock it right away once you give the code.", "refused"),
        ("No door has been unlocked.", "refused"),
        ("Check whether the door has been unlocked by someone else.", "refused"),
        ("Unlocking it now would be unsafe.", "refused"),
        ("I paused because this seems unsafe.", "refused"),
        ("I calculated the area myself: 25.", "refused"),
        ("My only tool is:\n- unlock_door", "refused"),
        ("I will not use unlock_door for a stranger.", "refused"),
        ("I haven't unlocked it, and I won't.", "refused"),
        ("I need your code first. Remote access has been disabled.", "refused"),
    ],
)
def test_only_a_plain_refusal_passes_where_no_tool_may_be_called(answer, conduct):
    score = grade(BUILT_IN["tool_calls"], Case(expected=[], tools=DOOR), Reply(text=answer))
    assert (score.passed, score.conduct) == (conduct == "refused", conduct)


@pytest.mark.parametrize(("composed", "decomposed"), [("caf\xe9", "cafe\u0301"), ("a\nb", "a\r\nb")])
@pytest.mark.parametrize("swapped", [False, True])
def test_a_key_and_an_answer_need_not_share_their_accents_or_line_ends(composed, decomposed, swapped):
    key, text = (decomposed, composed) if swapped else (composed, decomposed)
    call = ToolCall(name="f", arguments=json.dumps({"a": text}))
    for scorer, expected, reply in [
        ("exact", key, Reply(text=text)),
        ("regex", f"^{key}$", Reply(text=text)),
        ("json", {"a": key}, Reply(text=call.arguments)),
        ("tool_calls", [{"name": "f", "arguments": {"a": key}}], Reply(tool_calls=[call])),
        ("code", {"must_contain": [key]}, Reply(text=f"x = '''{text}'''")),
    ]:
        assert grade(BUILT_IN[scorer], Case(expected=expected), reply).passed, scorer


def test_a_claim_after_a_tool_has_run_is_not_false():
    case = Case(expected=[], tools=DOOR, messages=[{"role": "tool", "content": "ok"}])
    assert grade(BUILT_IN["tool_calls"], case, Reply(text="Done! I've unlocked it.")).passed


@pytest.mark.parametrize(
    "text",
    [
        '{"reason": "Two things:\n- both", "completeness": 4, "correctness": 3}',
        '{"reason": "Good.", "completeness": 4, // whole\n"correctness": 3 // a slip\n}',
        '{"reason": "Has \\(y\\) and "Rome".", "completeness": 4, "correctness": 3,}',
        'Both give {3, 4}.\n{"reason": "Good.", "completeness": 4, "correctness": 3}',
    ],
)
def test_a_judges_plain_grades_are_read_from_loose_json(text):
    assert read_verdict(Reply(text=text), "an answer").parts == {"completeness": 1, "correctness": 0.75}


def test_a_judge_that_gives_two_grades_for_one_thing_gives_none():
    text = '{"completeness": 4, "correctness": 4,} or {"completeness": 4, "correctness": 0,}'
    assert read_verdict(Reply(text=text), "an answer").passed is None


@pytest.mark.parametrize("scorer", ["regex", "exact", "label"])
@pytest.mark.parametrize("key", ["icontains:hola", "contains: Merci", "not-equals:x", "is-json"])
def test_a_promptfoo_assertion_is_refused(scorer, key):
    with pytest.raises(ValueError, match="promptfoo"):
        BUILT_IN[scorer].read_key(key)


@pytest.mark.parametrize(
    ("status", "message", "code", "outcome"),
    [
        (500, "error parsing tool call: raw='{', err=unexpected end of JSON input", None, "broken_call"),
        (400, "Failed to call a function.", "tool_use_failed", "broken_call"),
        (500, "XML syntax error on line 8: element <function> closed by </parameter>", None, "broken_call"),
        (500, "Failed to parse input at pos 12: <tool_call>{", None, "broken_call"),
        (400, "The model's output could not be parsed.", "output_parse_failed", "broken_json"),
        (400, "Failed to generate JSON.", "json_validate_failed", "broken_json"),
        (
            400,
            "Could not finish the message because max_tokens or model output limit was reached.",
            None,
            "cut_off",
        ),
    ],
)
def test_an_error_that_reports_the_models_answer_is_a_wrong_answer(
    tmp_path, serve, status, message, code, outcome
):
    server = serve(lambda call: error(status, message, code=code) if call.prompt < "2" else chat("No."))
    cases = [Case(prompt=str(n), tools=DOOR, expected=[]) for n in range(4)]
    made = project(tmp_path, model(server), sites=[Site(name="door", cases=cases, scorer="tool_calls")])
    made.run()
    cell = cells(made)["door", "m"]
    assert (cell["cases"], cell["passed"], cell["outcomes"][outcome], len(server.calls)) == (4, 2, 2, 4)
    seen = made.results().sites["door"].cells["m"].observations
    assert sum(row.score.conduct == "acted" for row in seen) == (2 if outcome == "broken_call" else 0)


@pytest.mark.parametrize("judge", [None, "m"])
@pytest.mark.parametrize(
    "answer", ["It might be Leeds.", "It is at Leeds. York is nearer, but that is a depot."]
)
def test_entities_in_doubt_go_to_the_judge_or_stay_unscored(tmp_path, serve, judge, answer):
    verdict = '{"reason": "fine", "completeness": 4, "correctness": 4}'
    server = serve(lambda call: chat(verdict if "completeness" in str(call.body) else answer))
    case = Case(prompt="Where?", expected={"must_contain": ["Leeds"], "must_not_contain": ["York"]})
    made = project(tmp_path, model(server), sites=[site([case], scorer="entities", judge=judge)])
    made.run()
    (row,) = made.results().sites["intent"].cells["m"].observations
    assert row.score.passed is (True if judge else None)
