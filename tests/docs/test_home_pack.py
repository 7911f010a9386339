"""The examples in docs/home-pack.md and docs/actuator.md run."""

import json

import pytest

from callsite import Project
from callsite.packs.home.home import bundled_home
from callsite.packs.home.home_file import home_text
from tests.support.manual import example, shell
from tests.support.mock import chat
from tests.support.projects import cells

LOCK = {"domain": "lock", "service": "lock", "entity_id": "lock.front_door"}
ALL_THREE = "shortlist+constrained+guard"


@pytest.fixture
def server(serve):
    return serve(lambda call: chat(json.dumps([LOCK]) if call.prompt.endswith("Lock up") else "[]"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "home.json").write_text(home_text(bundled_home("household").entities))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def model_table(server):
    return f'[models.m]\nmodel = "openai:m"\nbase_url = "{server.url}"\nprice = {{ input = 1, output = 1 }}\n'


def load(folder, config):
    (folder / "callsite.toml").write_text(config)
    return Project.load(folder / "callsite.toml")


@pytest.mark.real
def test_a_new_project_runs_all_five_sites(folder, server):
    init, run = example("home-pack.md", "callsite init", {"--limit 10": "--limit 1"}).splitlines()
    shell(folder, init)
    made = (folder / "callsite.toml").read_text()
    (folder / "callsite.toml").write_text(model_table(server) + made[made.index("[packs.home]") :])
    shell(folder, run)
    assert len(server.calls) == 5


def test_the_options_choose_sites_cases_and_variants(folder, server):
    project = load(folder, model_table(server) + example("home-pack.md", '["intent", "actuator"]'))
    project.run(limit=1)
    variants = [("actuator", model) for model in ("m", "m+guard", f"m+{ALL_THREE}")]
    assert set(cells(project)) == {("intent", "m"), *variants}


def test_your_own_cases_are_scored_in_their_homes(folder, server):
    (folder / "cases").mkdir()
    (folder / "cases" / "actuator.jsonl").write_text(example("home-pack.md", '"Lock up"'))
    project = load(folder, model_table(server) + example("home-pack.md", 'home = "home.json"'))
    project.run()
    assert cells(project)["actuator", "m"]["passed"] == 2


@pytest.mark.parametrize("measured", [False, True])
def test_the_variants_compete_and_the_guard_alone_costs_no_calls(folder, server, measured):
    embedded = '[models.smol]\nmodel = "embedded:HuggingFaceTB/SmolLM2-1.7B-Instruct"\n'
    config = (
        example("actuator.md", "[models.smol]", {embedded: model_table(server)})
        if measured
        else model_table(server) + example("actuator.md", '["actuator"]\nvariants')
    )
    project = load(folder, config)
    project.run(limit=2)
    assert {model for _, model in cells(project)} == {"m", "m+guard", f"m+{ALL_THREE}"}
    assert len(server.calls) == 4


def test_the_python_example_lists_and_keeps_the_kitchen_light(folder):
    names = {}
    exec(example("actuator.md", "Home.load"), names)
    assert names["likely"] == ["light.kitchen"]
    assert names["kept"] == names["answer"][:1]
