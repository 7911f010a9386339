"""Which score stands, and how it is labelled, with and without a sandbox or a scenario."""

import pytest

from callsite.core.case import Case
from callsite.core.score import Answer
from callsite.packs.home.agents import scoring, simulation
from callsite.packs.home.agents.scoring import CODEGEN, PLANNER, behavioural_scorer
from callsite.sandbox.child import SandboxError
from tests.support.agents import score_code
from tests.support.mock import chat
from tests.support.projects import model, project, site

CRASHES = "async def setup(agent):\n    await agent.alert(undefined)"
WORKS = "async def setup(agent):\n    await agent.alert('hi')"
ALERT = {"at": 0, "alert": "hi"}


@pytest.fixture
def sandbox(monkeypatch):
    return lambda obstacle: monkeypatch.setattr(scoring, "why_no_sandbox", lambda: obstacle)


@pytest.fixture
def no_child(monkeypatch):
    def refuse(*_, **__):
        raise SandboxError("The sandbox did not start: out of namespaces")

    monkeypatch.setattr(simulation, "Child", refuse)


def test_with_no_sandbox_the_static_score_stands_in_and_names_the_fix(sandbox, no_child):
    sandbox("Install bubblewrap")
    score = score_code(CRASHES, ALERT)
    assert (score.passed, score.parts) == (True, {"static": 1})
    assert score.reason.startswith("static score only, as there is no sandbox. Install bubblewrap, or ")
    assert "unconfined = true" in score.reason


def test_reports_and_plans_say_when_the_static_score_stood_in(sandbox, serve, tmp_path):
    sandbox("Install bubblewrap")
    case = Case(prompt="Alert me", expected=["setup"], vars={"scenario": {"steps": [ALERT]}})
    sites = [site([case], "codegen", scorer=behavioural_scorer(CODEGEN))]
    study = project(tmp_path, model(serve(lambda call: chat(CRASHES))), sites=sites)
    study.run()
    label = "1 case, static score only, as there is no sandbox. Install bubblewrap"
    assert label in study.plan().to_dict()["warnings"][0]
    for format_ in ("table", "markdown", "html", "json"):
        assert label in " ".join(study.report().render(format_).split())


def test_unconfined_runs_the_code_where_there_is_no_sandbox(sandbox):
    sandbox("Install bubblewrap")
    assert score_code(WORKS, ALERT, unconfined=True).parts == {"static": 1, "behaviour": 1}
    assert score_code(CRASHES, ALERT, unconfined=True).parts == {"static": 1, "behaviour": 0}


def test_a_sandbox_that_fails_to_start_is_not_the_models_fault(sandbox, no_child):
    sandbox(None)
    score = score_code(WORKS, ALERT)
    assert (score.passed, score.reason) == (None, "The sandbox did not start: out of namespaces")


@pytest.mark.parametrize("answer", ["async def setup(agent:", "Sorry, I cannot.", "", "x = 1", "def \0"])
def test_an_answer_that_is_not_an_agent_fails_with_no_child(sandbox, no_child, answer):
    sandbox(None)
    score = score_code(answer, ALERT)
    assert (score.passed, score.parts["behaviour"]) == (False, 0)
    assert score.reason.count("does not parse") <= 1


def test_a_case_with_no_scenario_gets_the_static_score_labelled(no_child):
    score = behavioural_scorer(CODEGEN).grade(Answer(CRASHES), Case(expected=["setup"]))
    assert (score.passed, score.parts) == (True, {"static": 1})
    assert score.reason == "static score only, as the case has no scenario"


def test_refusing_a_possible_request_fails_as_a_refusal(sandbox, no_child):
    sandbox(None)
    case = Case(expected=["dynamic"], vars={"scenario": '{"steps": [{"alert": true}]}'})
    score = behavioural_scorer(PLANNER).grade(Answer("[]"), case)
    assert (score.passed, score.conduct) == (False, "refused")
    assert score.reason == "refused, but should have given a plan"


def test_the_version_differs_between_modes_and_follows_the_source(sandbox, monkeypatch):
    sandbox(None)
    versions = [behavioural_scorer(CODEGEN).version, behavioural_scorer(CODEGEN, fresh_windows=True).version]
    assert behavioural_scorer(CODEGEN).version == versions[0]
    sandbox("Install bubblewrap")
    versions += [behavioural_scorer(CODEGEN, unconfined=flag).version for flag in (False, True)]
    assert len(set(versions) - {None}) == 4

    read = scoring.Path.read_bytes
    monkeypatch.setattr(
        scoring.Path, "read_bytes", lambda file: read(file) + b"#" * (file.name == "window.py")
    )
    assert scoring._source_digest.__wrapped__() != scoring._source_digest()
