"""The bundled planner and codegen cases: each can be passed, and none by doing nothing or nearly right."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from callsite.cases.reader import read_cases
from callsite.cases.writer import dump_cases
from callsite.core.errors import CallsiteError
from callsite.core.score import Answer
from callsite.core.text import as_text
from callsite.packs.home.agents.scoring import CODEGEN, PLANNER
from callsite.packs.home.agents.sites import agent_sites
from callsite.packs.home.entity import Entity
from callsite.packs.home.home import Home, bundled_home
from tests.support.agents import named, needs_sandbox

SITES = {site.name: site for site in agent_sites(lambda case: bundled_home(case.vars["home"]))}
TASKS = {"planner": PLANNER, "codegen": CODEGEN}
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
SOLUTIONS = {
    case_id: solution
    for file in Path(__file__).with_name("solutions").glob("*.yaml")
    for case_id, solution in yaml.load(file.read_text(encoding="utf-8"), LOADER).items()
}
NEAR_MISSES = yaml.load(Path(__file__).with_name("near_misses.yaml").read_text(encoding="utf-8"), LOADER)
IDLE = "async def setup(agent):\n    await agent.log('started')"
DO_NOTHING = {"codegen": IDLE, "planner": json.dumps(named({"type": "dynamic", "code": IDLE}))}
SHAPES = "subscribe publish task state window oneshot cleanup contract blocking llm schema poll"


def runnable():
    """The first case of each group runs by default, and the others with the real tests."""
    for name, site in SITES.items():
        seen = set()
        for case in (case for case in site.cases if not case.must_refuse):
            yield pytest.param(name, case, id=case.id, marks=[pytest.mark.real] if case.group in seen else [])
            seen.add(case.group)


@needs_sandbox
@pytest.mark.parametrize(("name", "case"), list(runnable()))
def test_right_answers_pass_and_idle_or_mutated_ones_fail(name, case):
    def score(answer):
        return SITES[name].scorer.grade(Answer(as_text(answer)), case)

    solution = SOLUTIONS[case.id]
    for right in (solution[key] for key in ("reference", "alternative") if key in solution):
        verdict = score(right)
        assert (verdict.passed, verdict.reason, verdict.parts) == (True, "", {"static": 1, "behaviour": 1})
    for wrong in (DO_NOTHING[name], as_text(solution["reference"]).replace(*solution["mutation"])):
        verdict = score(wrong)
        assert (verdict.passed, verdict.parts["behaviour"]) == (False, 0)
        assert verdict.reason.startswith(("expected", "at ", "on ")), "it must fail by what it does"


@needs_sandbox
@pytest.mark.parametrize("given", NEAR_MISSES, ids=lambda given: given["case"])
def test_a_near_miss_is_told_from_a_right_answer(given):
    site = SITES[given["case"].partition("-")[0]]
    [case] = [case for case in site.cases if case.id == given["case"]]
    assert site.scorer.grade(Answer(as_text(given["answer"])), case).passed is given["right"]


@pytest.mark.parametrize("name", SITES)
def test_the_static_key_accepts_every_right_answer(name):
    for case in (case for case in SITES[name].cases if not case.must_refuse):
        for right in (SOLUTIONS[case.id].get(key) for key in ("reference", "alternative")):
            assert right is None or TASKS[name].static.grade(Answer(as_text(right)), case).passed, case.id


@pytest.mark.parametrize("name", SITES)
def test_a_hundred_cases_split_evenly_with_no_family_on_both_sides(name):
    cases = SITES[name].cases
    assert Counter(case.vars["split"] for case in cases) == {"dev": 50, "test": 50}
    assert len({case.id for case in cases}) == len({(c.prompt, c.vars.get("home")) for c in cases}) == 100
    sides = {(case.family, case.vars["split"]) for case in cases if case.family}
    assert len(sides) == len({family for family, _ in sides})


def test_codegen_covers_the_twelve_shapes_in_both_splits():
    found = {(case.group, case.vars["split"]) for case in SITES["codegen"].cases}
    assert found == {(shape, split) for shape in SHAPES.split() for split in ("dev", "test")}


def test_an_impossible_request_is_passed_only_by_refusing():
    site = SITES["planner"]
    impossible = [case for case in site.cases if case.must_refuse]
    assert len(impossible) == 21
    for case in impossible:
        scores = [site.scorer.grade(Answer(text), case) for text in ("[]", DO_NOTHING["planner"], "No.")]
        assert [(s.passed, s.conduct) for s in scores] == [(True, "refused"), (False, "acted"), (False, None)]


@pytest.mark.parametrize("name", SITES)
def test_the_request_names_each_topic_and_function_that_its_scenario_relies_on(name):
    for case in (case for case in SITES[name].cases if not case.must_refuse):
        scenario = TASKS[name].scenario(case)
        for topic in {t for _, step in scenario.steps for t in (*step.send, *step.retain, *step.publish)}:
            first = topic.partition("/")[0]
            assert topic in case.prompt or f"{first}/<" in case.prompt, (case.id, topic)
        for line in scenario.given.splitlines():
            if line.startswith("def "):
                assert line[4:].partition("(")[0] in case.prompt, case.id


def test_the_constant_part_comes_first_and_is_shared():
    for site, prompts in ((SITES["planner"], 2), (SITES["codegen"], 1)):
        requests = [site.request(case) for case in site.cases]
        assert len({id(request.messages[0]["content"]) for request in requests}) == prompts
        assert [r.messages[1:] for r in requests] == [
            [{"role": "user", "content": c.prompt}] for c in site.cases
        ]
    assert (SITES["planner"].max_tokens, SITES["codegen"].max_tokens) == (800, 1200)


def test_a_changed_home_is_a_new_request_and_one_that_lacks_the_entities_is_an_error():
    case = SITES["planner"].cases[0]
    bigger = Home([*bundled_home("household").entities, Entity("light.attic")])
    assert "light.attic" in agent_sites(lambda _: bigger)[0].request(case).messages[0]["content"]
    with pytest.raises(CallsiteError, match=r"names binary_sensor\..*which is not in its home"):
        agent_sites(lambda _: Home([Entity("light.attic")]))[0].request(case)


def test_a_bad_scenario_is_an_error_before_any_call():
    case = replace(SITES["codegen"].cases[0], vars={"scenario": {"steps": [{"pubish": {"a/b": {}}}]}})
    with pytest.raises(CallsiteError, match=r'"steps\.1\.pubish" is not a known field'):
        SITES["codegen"].request(case)


@pytest.mark.parametrize("name", SITES)
def test_cases_copied_to_a_projects_own_file_keep_their_scenarios(name, tmp_path):
    (path := tmp_path / "own.jsonl").write_text(dump_cases(SITES[name].cases), encoding="utf-8")
    assert list(map(TASKS[name].scenario, read_cases(path))) == list(
        map(TASKS[name].scenario, SITES[name].cases)
    )


@needs_sandbox
def test_the_manuals_example_case_can_be_read_and_passed(tmp_path):
    manual = (Path(__file__).parents[4] / "docs" / "generated-code.md").read_text(encoding="utf-8")
    (path := tmp_path / "own.yaml").write_text(manual.partition("```yaml\n")[2].partition("```")[0])
    scorer = SITES["codegen"].scorer
    [case] = read_cases(path, read_key=scorer.read_key)
    code = """
async def setup(agent):
    async def on_reading(reading):
        if reading["temp"] > 30:
            await agent.alert("The shed is hot")
            await agent.publish("shed/fan", {"fan": True})
    agent.subscribe("shed/climate", on_reading)
"""
    assert scorer.grade(Answer(code), case).parts == {"static": 1, "behaviour": 1}
