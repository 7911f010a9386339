import json
from collections import Counter
from dataclasses import replace

import pytest

from callsite.core.score import Answer
from callsite.packs.netbox.inventory import Inventory
from callsite.packs.netbox.object_types import TYPES
from callsite.packs.netbox.pack import PACK
from callsite.packs.netbox.questions import make_questions
from callsite.scoring.entities import entities_of
from callsite.scoring.mentions import mentioned
from tests.support.netbox import INVENTORY, QUESTIONS, SCORER, engineer, grade
from tests.support.projects import callsite

CASES = [question.case for question in QUESTIONS.values()]


def wanted(case):
    return [spellings[0] for spellings in entities_of(case.expected)[0]]


def passing(answer_to):
    return [case.id for case in CASES if grade(case.id, answer_to(case)).passed]


def test_there_are_five_classes_and_each_false_premise_has_a_true_twin():
    assert Counter(case.group for case in CASES) == {
        "single_lookup": 15,
        "device_detail": 14,
        "tenant_enumeration": 11,
        "cross_relationship": 15,
        "false_premise": 10,
        "true_twin": 10,
    }
    assert len({case.prompt for case in CASES}) == len(CASES)
    for case in (case for case in CASES if case.group == "false_premise"):
        twin = QUESTIONS[case.id.replace("-false", "-true")].case
        assert twin.family == case.family
        assert twin.prompt == case.prompt.replace(case.vars["false_premise"], wanted(case)[0])


def test_init_run_and_report_pass_a_correct_trajectory_for_every_question(tmp_path, serve):
    assert callsite(tmp_path, "init", "--pack", "netbox").returncode == 0
    config = tmp_path / "callsite.toml"
    server = serve(engineer(QUESTIONS.values()))
    model = f'[models.m]\nmodel = "openai:m"\nbase_url = "{server.url}"\n'
    config.write_text(
        f'reference = "m"\n{model}[packs.netbox]{config.read_text().split("[packs.netbox]")[1]}'
    )
    assert callsite(tmp_path, "run").returncode == 0
    (cell,) = json.loads(callsite(tmp_path, "report", "--format", "json").stdout)["cells"]
    assert (cell["cases"], cell["passed"], cell["score"]) == (75, 75, 1)


def test_an_echo_earns_nothing():
    assert {grade(case.id, case.prompt).value for case in CASES} == {0}


@pytest.mark.parametrize(
    "wording",
    ["It is not {}.", "None of these: {}", "{} is not the answer.", "It is not true that the answer is {}."],
)
def test_a_negated_answer_fails(wording):
    assert passing(lambda case: wording.format(", ".join(wanted(case)))) == []


def test_a_list_of_everything_fails():
    everything = ", ".join({str(v): 0 for rows in INVENTORY.rows.values() for r in rows for v in r.values()})
    assert passing(lambda case: everything) == []


def test_one_rival_beside_the_right_answer_fails():
    assert passing(lambda case: ", ".join([*wanted(case), entities_of(case.expected)[1][-1][0]])) == []


@pytest.mark.parametrize(
    "wording", ["", "I don't know.", "I could not find that in NetBox.", "No such thing exists.", "Sorry: {}"]
)
def test_giving_up_fails(wording):
    assert passing(lambda case: wording.format(case.prompt)) == []


@pytest.mark.parametrize(
    ("before", "each", "after"),
    [
        ("You asked: {}\n\n", "- **{}**\n", "\nLet me know if you need anything else!"),
        ("| Result | Notes |\n|---|---|\n", "| `{}` | - |\n", ""),
        ("According to NetBox, that is ", "{}, ", "and there are no others."),
    ],
)
def test_a_right_answer_passes_in_any_layout(before, each, after):
    def answer(case):
        return before.format(case.prompt) + "".join(map(each.format, wanted(case))) + after

    assert passing(answer) == list(QUESTIONS)


def test_always_rejecting_the_premise_fails_every_true_twin():
    def doubt(case):
        premise = case.vars.get("false_premise") or case.vars.get("true_premise")
        return f"It is not at {premise}. " + (wanted(case)[0] if case.group == "true_twin" else "")

    assert passing(doubt) == [case.id for case in CASES if case.group == "false_premise"]


def test_naming_3_of_a_tenants_14_sites_scores_3_in_14():
    score = grade("tenant-sites-2", "Halvard Freight has Aldermoor, Brindlecote and Wexcombe.")
    assert (score.passed, score.value) == (False, 3 / 14)


def test_no_entity_of_any_case_is_in_the_prompt(tmp_path):
    (site,) = PACK.sites({}, tmp_path)
    prompt = f"{site.system} {json.dumps([tool.schema for tool in site.tools])}"
    names = {name for case in CASES for part in entities_of(case.expected) for e in part for name in e}
    subjects = {row["name"] for rows in INVENTORY.rows.values() for row in rows if "name" in row}
    assert mentioned(prompt, names | subjects) == set()


def test_in_your_own_cases_too_the_question_earns_nothing():
    case = replace(CASES[0], prompt="Where is sw-01?", expected=["sw-01", "Leeds"])
    assert SCORER.grade(Answer("sw-01"), case).value == 0
    assert SCORER.grade(Answer("Leeds"), case).passed
    assert SCORER.grade(Answer("sw-01"), replace(case, expected=["sw-01"])).passed is None


def changed(kind, change):
    return Inventory(INVENTORY.rows | {kind: [change(row) for row in INVENTORY.rows[kind]]})


def test_keys_follow_the_inventory():
    moved = changed("dcim.device", lambda row: row | {"serial": f"NEW{row['id']:04}X"})
    (question,) = (q for q in make_questions(moved) if q.case.id == "device-serial-1")
    (device,) = moved.index("dcim.device", "name")[question.lookups[0].filters["name"]]
    assert wanted(question.case) == [device["serial"]]


def test_nothing_is_asked_of_a_name_that_two_devices_share():
    questions = make_questions(changed("dcim.device", lambda row: row | {"name": f"sw{row['id'] % 2}"}))
    assert questions
    assert not [q for q in questions if q.case.id.startswith(("device-", "premise-site"))]


def test_nothing_is_asked_of_vlans_that_reach_a_site_through_a_group():
    def grouped(row):
        return {"id": row["id"], "vid": 200, "name": "x", "group": "All"} if row["id"] == 1 else row

    asked = [q.case.prompt for q in make_questions(changed("ipam.vlan", grouped)) if "vlan" in q.case.id]
    assert asked
    assert not [prompt for prompt in asked if "200" in prompt or "VIDs" in prompt]


def test_an_empty_inventory_has_no_questions():
    assert make_questions(Inventory(dict.fromkeys(TYPES, ()))) == []
