import re

import pytest

from callsite import Project
from tests.support.projects import callsite


@pytest.mark.parametrize(
    ("arguments", "sites"),
    [([], ["intent"]), (["--pack", "home"], ["intent", "ha_action", "actuator", "planner", "codegen"])],
)
def test_a_new_project_is_ready_to_run(tmp_path, arguments, sites):
    assert callsite(tmp_path, "init", *arguments).returncode == 0
    estimate = callsite(tmp_path, "run", "--dry-run", "-m", "small")
    assert [line.split()[1] for line in estimate.stdout.splitlines() if line.startswith("small")] == sites


@pytest.mark.parametrize("arguments", [[], ["--pack", "home"]])
def test_the_commented_examples_are_valid(tmp_path, arguments):
    callsite(tmp_path, "init", *arguments)
    (tmp_path / "my_app").mkdir()
    (tmp_path / "my_app" / "prompts.py").write_text("PROMPT = 'Sort it.'")
    (tmp_path / "home.json").write_text('{"entities": [{"entity_id": "light.a"}]}')
    config = tmp_path / "callsite.toml"
    config.write_text(re.sub(r"^# (?=\[|\w+ = )", "", config.read_text(), flags=re.MULTILINE))
    assert list(Project.load(config).results().models) == ["big", "small", "sonnet", "qwen", "served"]


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "intent.csv").write_text("mine")
    done = callsite(tmp_path, "init")
    assert (done.returncode, (tmp_path / "cases" / "intent.csv").read_text()) == (2, "mine")
    assert not (tmp_path / "callsite.toml").exists()
