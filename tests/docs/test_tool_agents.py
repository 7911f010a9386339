"""The examples of tool-agents.md, scorers.md, netbox-pack.md and generated-code.md."""

import json
import shutil

import pytest

from callsite import Project
from tests.support.agents import needs_sandbox
from tests.support.manual import ROOT, example, shell
from tests.support.mock import chat
from tests.support.netbox import QUESTIONS, TOKEN, MockNetBox, engineer
from tests.support.projects import cells
from tests.support.tool_sites import calling, script

LIBRARIAN = script(calling(("details", {"book_id": "B-102"})), chat("Tobias Wren wrote it."))
SITE = '[sites.catalogue]\ncases = "cases.jsonl"\n'


def model_table(server, name="m"):
    return f'[models.{name}]\nmodel = "openai:{name}"\nbase_url = "{server.url}"\n'


def run(folder, server, config, **options):
    """The one cell of a project that has this config beside a model."""
    (folder / "callsite.toml").write_text(model_table(server) + config)
    project = Project.load(folder / "callsite.toml")
    project.run(**options)
    [cell] = cells(project).values()
    return cell


def write_case(folder, expected):
    (folder / "cases.jsonl").write_text(json.dumps({"prompt": "Where is it?", "expected": expected}))


@pytest.fixture
def library(tmp_path):
    for name in ("library.py", "mcp_server.py", "cases.jsonl"):
        shutil.copy(ROOT / "examples" / "library" / name, tmp_path)
    return tmp_path


def test_tools_from_python(library, serve):
    cell = run(library, serve(LIBRARIAN), example("tool-agents.md", "library:search"))
    assert (cell["passed"], cell["leaderboard"]["valid"]["mean"]) == (1, 1)


@pytest.mark.real
def test_tools_from_an_mcp_server(library, serve):
    config = f'{model_table(serve(LIBRARIAN))}{SITE}scorer = "entities"\n'
    (library / "callsite.toml").write_text(config + example("tool-agents.md", "[sites.catalogue.mcp]"))
    shell(library, "callsite run", LIBRARY_TOKEN="secret")
    [cell] = cells(Project.load(library / "callsite.toml")).values()
    assert (cell["passed"], cell["leaderboard"]["valid"]["mean"]) == (1, 1)


def test_an_agent_of_ones_own(library, serve):
    (library / "my_agent.py").write_text(example("tool-agents.md", "my_agent.py"))
    config = f'{SITE}scorer = "entities"\nagent = "my_agent:answer"'
    cell = run(library, serve(lambda call: chat("Tobias Wren")), config)
    assert (cell["passed"], cell["leaderboard"]["steps"]["mean"]) == (1, 1)


@pytest.mark.parametrize(("answer", "passed"), [("Gi0/1 at Leeds, not York", 1), ("Gi0/1, Leeds, York", 0)])
def test_an_entities_key(tmp_path, serve, answer, passed):
    write_case(tmp_path, json.loads(example("scorers.md", "GigabitEthernet0/1")))
    assert run(tmp_path, serve(lambda call: chat(answer)), f'{SITE}scorer = "entities"')["passed"] == passed


def test_a_judge(tmp_path, serve):
    judge = serve(lambda call: chat('{"reason": "Half.", "completeness": 2, "correctness": 4}'))
    address = {'"anthropic:claude-sonnet-5"': f'"openai:referee"\nbase_url = "{judge.url}"'}
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "support.csv").write_text("prompt,expected\nWhere is it?,Leeds and York\n")
    cell = run(tmp_path, serve(), example("scorers.md", "[models.referee]", address))
    assert (cell["model"], cell["passed"], cell["score"]) == ("m", 0, 0.5)


@pytest.mark.parametrize("name", ["names_the_city", "SCORER"])
def test_a_scorer_of_ones_own(tmp_path, serve, name):
    code = example("scorers.md", "my_scorers.py") + example("scorers.md", "SCORER = ")
    (tmp_path / "my_scorers.py").write_text(code)
    write_case(tmp_path, "Leeds")
    assert run(tmp_path, serve(lambda call: chat("In LEEDS.")), f'{SITE}scorer = "my_scorers:{name}"')[
        "passed"
    ]


def test_the_netbox_pack_from_init_to_report(tmp_path, serve):
    init, *rest = example("netbox-pack.md", "callsite init").splitlines()
    shell(tmp_path, init)
    config, server = tmp_path / "callsite.toml", serve(engineer(QUESTIONS.values()))
    text = config.read_text()
    for size in ("360M", "135M"):
        starter = f'"embedded:HuggingFaceTB/SmolLM2-{size}-Instruct"'
        text = text.replace(starter, f'"openai:{size}"\nbase_url = "{server.url}"')
    config.write_text(text)
    assert "12/12" in shell(tmp_path, "\n".join(rest)).stdout.partition("leaderboard")[2]


def test_your_netbox(tmp_path, serve, monkeypatch):
    monkeypatch.setenv("NETBOX_TOKEN", TOKEN)
    netbox = MockNetBox()
    try:
        config = example("netbox-pack.md", "[packs.netbox]", {"https://netbox.example.com": netbox.origin})
        assert run(tmp_path, serve(engineer(QUESTIONS.values())), config, limit=2)["passed"] == 2
    finally:
        netbox.stop()


@needs_sandbox
@pytest.mark.parametrize(("limit", "passed"), [(30, 1), (20, 0)])
def test_a_scenario(tmp_path, serve, limit, passed):
    (tmp_path / "shed.yaml").write_text(example("generated-code.md", "shed/climate"))
    code = f"""
async def setup(agent):
    async def hear(reading):
        if reading["temp"] > {limit}:
            await agent.alert("Hot")
            await agent.publish("shed/fan", {{"fan": True}})
    agent.subscribe("shed/climate", hear)
"""
    config = '[packs.home]\nsites = ["codegen"]\n[sites.codegen]\ncases = "shed.yaml"'
    assert run(tmp_path, serve(lambda call: chat(code)), config)["passed"] == passed
