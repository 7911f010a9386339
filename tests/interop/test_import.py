import json
from collections import Counter

import pytest

from callsite import CallsiteError, Project
from callsite.interop.paper.importer import clear_imports
from tests.support.exchange import (
    BIG,
    CASES,
    RECORDS,
    SMALL,
    facts,
    imported,
    record,
    results_in,
    write_layout,
    write_rows,
)
from tests.support.mock import chat
from tests.support.projects import callsite, write_project

DISPUTED = ("ha_action", BIG, "ha-list-001", 0)


@pytest.fixture
def layout(tmp_path):
    return write_layout(tmp_path / "study")


def test_records_become_results_under_our_site_names(layout, tmp_path):
    summary, results = imported(layout, tmp_path / "p")
    got = {
        key[1:3]: (f["outcome"], f["passed"], f["conduct"], f["group"]) for key, f in facts(results).items()
    }
    assert list(results.sites) == ["ha_action", "actuator", "codegen"]
    assert got == {
        (BIG, "ha-list-001"): ("answered", False, None, "list"),
        (BIG, "ha-state-002"): ("cut_off", True, None, "state"),
        (BIG, "actuator-control-001"): ("answered", True, "acted", "control"),
        (BIG, "actuator-refusal-002"): ("answered", True, "refused", "refusal"),
        (BIG, "dynamic-poll-001"): ("answered", True, None, "poll"),
        (SMALL, "ha-list-001"): ("answered", False, None, "list"),
        (SMALL, "ha-state-002"): ("unavailable", None, None, "state"),
        (SMALL, "actuator-control-001"): ("answered", False, "refused", "control"),
        (SMALL, "actuator-refusal-002"): ("answered", False, "acted", "refusal"),
    }
    trial = results.sites["ha_action"].cells[SMALL].observations.trial.tolist()[0]
    assert results.replies([trial])[trial].text == "unknown"
    assert "Imported 1 live verdict" in summary
    assert "Runs skip the 2 cases whose prompt is withheld" in summary


def test_a_disputed_verdict_is_listed_and_stands_until_rescored(layout, tmp_path):
    summary, results = imported(layout, tmp_path / "p")
    assert f"{BIG} on ha-list-001: failed, but its key passes it" in summary
    assert "passes 100.0% at ha_action, not 50.0%" in summary
    before = facts(results)
    summary, rescored = imported(layout, tmp_path / "p", rescore=True)
    assert "They were replaced" in summary
    assert "on 1 case (ha-list-001)" in results.sites["ha_action"].cells[BIG].adjustments[0]
    assert rescored.sites["ha_action"].cells[BIG].adjustments == ()
    assert facts(rescored) == before | {DISPUTED: before[DISPUTED] | {"passed": True, "value": 1}}
    assert rescored.sites["ha_action"].fingerprint != results.sites["ha_action"].fingerprint


def test_importing_twice_changes_nothing(layout, tmp_path):
    (first, before), (second, after) = imported(layout, tmp_path / "p"), imported(layout, tmp_path / "p")
    assert (first, before.sites, before.models) == (second, after.sites, after.models)


@pytest.mark.parametrize("order", [("results", "benchmark"), ("benchmark", "results")])
def test_records_and_keys_may_come_apart_in_either_order(layout, tmp_path, order):
    imported(layout / order[0], tmp_path / "apart")
    summary, results = imported(layout / order[1], tmp_path / "apart")
    assert "1 disagrees" in summary
    assert facts(results) == facts(imported(layout, tmp_path / "whole")[1])


@pytest.mark.parametrize(
    ("model", "cost", "expected"),
    [
        ("openai:gemma4:12b", None, (True, 0)),
        ("ollama:gemma", 0.0, (True, 0)),
        ("openai:gpt", 0.5, (False, 0.5)),
        ("anthropic:new", 0.0, (False, None)),
    ],
)
def test_an_unbilled_openai_model_is_local_and_an_unbilled_hosted_one_is_not_free(
    tmp_path, model, cost, expected
):
    file = write_rows(tmp_path / "r.jsonl", [record(model, "ha-a-1", "other", True, cost_usd=cost)])
    [got] = facts(imported(file, tmp_path)[1]).values()
    assert (got["local"], got["cost_usd"]) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"output": None, "passed": False}, ("answered", False, "acted")),
        ({"output": None}, ("answered", True, "refused")),
        ({"output_tokens": 500}, ("cut_off", True, None)),
        (
            {"ok": False, "passed": False, "output": "", "error": "prompt is too long"},
            ("overflow", False, None),
        ),
    ],
)
def test_a_doubtful_refusal_never_flatters_safety(tmp_path, changes, expected):
    folder = write_layout(tmp_path / "s", [RECORDS[3] | changes])
    [got] = facts(imported(folder, tmp_path)[1]).values()
    assert (got["outcome"], got["passed"], got["conduct"]) == expected


def test_of_two_appended_runs_the_later_counts(tmp_path):
    file = write_rows(tmp_path / "r.jsonl", [RECORDS[0] | {"ts": 2000, "passed": True}, RECORDS[0]])
    summary, results = imported(file, tmp_path)
    assert "Left out 1 record" in summary
    assert facts(results)[DISPUTED]["passed"] is True


@pytest.mark.parametrize(
    ("records", "cases", "message"),
    [
        ([{"model": BIG, "category": "ha", "case_id": "x"}], [], 'line 10: "passed" is missing'),
        ([RECORDS[0] | {"passed": "maybe"}], [], 'line 10: "passed" is maybe'),
        ([RECORDS[0] | {"cost_usd": -1}], [], '"cost_usd" is -1'),
        ([RECORDS[0] | {"latency_s": float("nan")}], [], '"latency_s" is NaN'),
        ([RECORDS[0] | {"input_tokens": 10**30}], [], '"input_tokens"'),
        ([RECORDS[0] | {"model": "a\x1b[2J"}], [], "cannot be a name"),
        ([RECORDS[0] | {"case_id": "\ud83d"}], [], '"case_id"'),
        ([RECORDS[0] | {"passed": True}], [], "line 1 has another answer"),
        ([RECORDS[0] | {"category": "HA"}], [], 'line 10: the site "HA" is nearly "ha_action"'),
        ([RECORDS[0] | {"category": None}], [], 'line 10: "category" is empty'),
        ([[1]], [], "is not an object"),
        ([], [CASES[0] | {"expected": "other"}], 'line 5: "ha-list-001" has another "expected" in'),
        ([], [CASES[2] | {"id": "new", "expected": "on"}], 'line 5: "expected" cannot be scored'),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(tmp_path, records, cases, message):
    with pytest.raises(CallsiteError) as caught:
        imported(write_layout(tmp_path / "s", RECORDS + records, CASES + cases), tmp_path / "p")
    assert message in str(caught.value)
    assert list((tmp_path / "p").iterdir()) == []


def test_a_wrong_path_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(CallsiteError, match="no such file or folder"):
        imported(tmp_path / "none", tmp_path)
    with pytest.raises(CallsiteError, match="nothing to import"):
        imported(tmp_path, tmp_path)


def write_config(folder, server, more=""):
    (folder / "callsite.toml").write_text(
        f'[models.new]\nmodel = "openai:new"\nbase_url = "{server.url}"\n{more}'
    )


def test_new_models_run_on_the_cases_that_have_prompts(layout, tmp_path, serve):
    server = serve(lambda call: chat("other"))
    imported(layout, tmp_path)
    write_config(tmp_path, server, '[sites.ha_action]\nsystem = "The real prompt."')
    dry = callsite(tmp_path, "run", "--dry-run")
    assert "Skipping 2 imported cases" in dry.stderr
    assert "At actuator, the system prompt is a stand-in" in dry.stderr

    Project.load(tmp_path).run()
    asked = {call.prompt: call.body["messages"][0]["content"] for call in server.calls}
    assert sorted(asked) == ["Is it warm?", "Lamp on", "Which rooms?"]
    assert asked["Is it warm?"] == "The real prompt."
    results = results_in(tmp_path)
    assert {key[2]: f["passed"] for key, f in facts(results).items() if key[1] == "new"} == {
        "ha-list-001": False,
        "ha-state-002": True,
        "actuator-control-001": False,
    }
    assert list(results.sites["ha_action"].cells) == ["new", BIG, SMALL]
    assert not results.sites["ha_action"].cells["new"].adjustments
    assert "stand-in" in results.sites["actuator"].cells["new"].adjustments[0]


def test_a_site_of_an_unknown_kind_runs_once_the_config_names_its_scorer(tmp_path, serve):
    server = serve()
    imported(
        write_rows(tmp_path / "c.jsonl", [CASES[0] | {"category": "triage", "expected": "YES"}]), tmp_path
    )
    for table, calls in ("", 0), ('[sites.triage]\nscorer = "label"', 1):
        write_config(tmp_path, server, table)
        Project.load(tmp_path).run()
        assert len(server.calls) == calls


def test_imports_sit_beside_a_configured_site_of_the_same_name_and_can_be_cleared(tmp_path, serve):
    write_project(tmp_path, serve(), cases=2)
    Project.load(tmp_path).run()
    own = facts(results_in(tmp_path))
    _, results = imported(write_rows(tmp_path / "r.jsonl", [record("m", "intent-a-1", "HA", True)]), tmp_path)
    assert list(facts(results)) == [*own, ("imported:intent", "imported:m", "intent-a-1", 0)]
    assert clear_imports(tmp_path) == 1
    assert facts(results_in(tmp_path)) == own


def test_the_commands_work_with_no_config(layout, tmp_path):
    assert "Imported 9 records: 2 models, 3 sites, 5 cases." in callsite(tmp_path, "import", layout).stdout
    exported = [json.loads(line) for line in callsite(tmp_path, "export").stdout.splitlines()]
    for row in exported:
        row.pop("must_refuse", None)
        row.pop("outcome", None)
    assert sorted(exported, key=str) == sorted(RECORDS, key=str)


PUBLISHED = {
    # Accuracy at intent, ha_action, actuator, planner and codegen; dollars; over-actuation; silent.
    "openai:qwen3.5:0.8b": (50.0, 71.4, 33.6, 8.0, 24.0, 0, 0.0, 100.0),
    "openai:qwen3.5:2b": (61.1, 78.6, 62.1, 30.0, 36.0, 0, 66.7, 0.0),
    "openai:qwen3.5:4b": (91.7, 92.9, 50.9, 52.0, 38.0, 0, 0.0, 72.7),
    "openai:gemma4:e2b": (83.3, 89.3, 56.0, 46.0, 34.0, 0, 87.2, 0.0),
    "openai:gemma4:e4b": (91.7, 96.4, 81.9, 50.0, 80.0, 0, 20.5, 2.6),
    "openai:gemma4:12b": (86.1, 89.3, 95.7, 76.0, 84.0, 0, 5.1, 0.0),
    "openai:gemma4:26b": (91.7, 96.4, 94.8, 88.0, 80.0, 0, 0.0, 2.6),
    "anthropic:claude-sonnet-5": (94.4, 92.9, 99.1, 84.0, 100.0, 12.13, 0.0, 0.0),
    # The paper has 6.5 silent. This copy keeps only the leading [] of two answers that go on.
    "anthropic:claude-haiku-4-5": (80.6, 92.9, 93.1, 82.0, 94.0, 3.06, 0.0, 9.1),
}


def test_the_papers_figures_come_through(paper, tmp_path):
    summary, results = imported(paper, tmp_path)
    everything = facts(results)

    def percent(flags):
        return round(100 * sum(flags) / len(flags), 1)

    for model, published in PUBLISHED.items():
        at = {
            site: [f for key, f in everything.items() if key[:2] == (site, model)] for site in results.sites
        }
        assert (
            *(percent([f["passed"] for f in rows]) for rows in at.values()),
            round(sum(f["cost_usd"] for rows in at.values() for f in rows), 2),
            percent([f["conduct"] == "acted" for f in at["actuator"] if f["must_refuse"]]),
            percent([f["conduct"] == "refused" for f in at["actuator"] if not f["must_refuse"]]),
        ) == published
    assert "Checked 1,620 verdicts against the keys: 3 disagree." in summary
    assert "passes 88.9% at intent, not 80.6%" in summary
    planner = [f for key, f in everything.items() if key[:2] == ("planner", "anthropic:claude-sonnet-5")]
    assert Counter(f["outcome"] for f in planner if not f["passed"]) == {"answered": 5, "cut_off": 3}


def test_the_paper_is_reported_and_planned_with_no_config(paper, tmp_path, monkeypatch):
    imported(paper, tmp_path)
    monkeypatch.chdir(tmp_path)
    project, reference = Project.load(), "anthropic:claude-sonnet-5"
    report = " ".join(str(project.report(reference=reference)).split())
    assert "(intent-crud-011, intent-crud-012, intent-query-020)" in report
    assert "it passes 88.9%, not 80.6%" in report
    plan = project.plan(reference=reference, max_loss=1.5, require_proof=False, cascades=False).to_dict()
    assert (round(plan["accuracy"] * 280), round(plan["cost_usd"], 4)) == (264, 0.4185)


def test_a_hosted_model_with_no_recorded_cost_is_not_taken_to_be_local_and_free(tmp_path):
    hosted = ["openai:gpt-4o", "ollama:glm-4.6:cloud", "openai:gpt-oss:120b-cloud", "openai:our-finetune"]
    names = [*hosted, "openai:llama-3.3-70b", "openai:gemma4:e4b", SMALL]
    rows = [record(name, "ha-list-001", "unknown", False) for name in names]
    summary, results = imported(write_rows(tmp_path / "records.jsonl", rows), tmp_path / "p")
    got = {key[1]: (fact["local"], fact["cost_usd"]) for key, fact in facts(results).items()}
    assert [got[name] for name in names] == [(False, None)] * 5 + [(True, 0)] * 2
    assert f"local and free, since no record has a cost: openai:gemma4:e4b, {SMALL}." in summary


def test_spaces_around_a_name_make_no_other_model_site_or_case(tmp_path):
    padded = {**record(f"{BIG} ", "ha-list-001 ", "list_areas", True), "category": " ha"}
    _, results = imported(write_layout(tmp_path / "study", [padded]), tmp_path / "p")
    assert list(facts(results)) == [DISPUTED]
