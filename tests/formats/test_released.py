"""What a release stored still opens whole.

Each folder here is a project as that format's release left it, with `state/` for `.callsite/`, and under
`printed/` the figures that its commands printed then. Its models were scripted. Never change one: add a
folder for each new format.
"""

import json
import shutil
from pathlib import Path

import pytest

from callsite.packs.home.assistant.state import State
from tests.support.projects import callsite

FORMATS = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    (tmp_path / "state").rename(tmp_path / ".callsite")
    return tmp_path


def lost(then, now, place=""):
    """The places of all that was printed then and is not now. New fields are welcome."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [each for key in then for each in lost(then[key], now.get(key, ...), f"{place}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [each for n, item in enumerate(then) for each in lost(item, now[n], f"{place}[{n}]")]
    return [] if now == (pytest.approx(then) if isinstance(then, float) else then) else [place]


@pytest.mark.parametrize("command", ["report", "show", "sites"])
def test_every_figure_and_answer_is_still_there(stored, command):
    then = json.loads((stored / "printed" / f"{command}.json").read_text(encoding="utf-8"))
    assert lost(then, json.loads(callsite(stored, command, "--format", "json").stdout)) == []


def test_no_call_is_paid_for_again_and_the_routes_still_hold(stored):
    asked = callsite(stored, "run", "--site", "topic,switch,books", "--repeat", 2, "--dry-run")
    assert asked.stdout.startswith("0 calls to make")
    assert callsite(stored, "check").returncode == 0


def test_recorded_calls_still_become_cases(stored):
    assert callsite(stored, "cases", "from-traffic", "--site", "site-8f04ee").returncode == 0
    cases = (stored / "cases" / "site-8f04ee.traffic.jsonl").read_text(encoding="utf-8").splitlines()
    assert sorted(json.loads(case)["expected"] for case in cases) == ["BILLING", "BILLING", "OTHER"]


def test_the_assistant_still_has_its_delayed_command(stored):
    state = State(stored / ".callsite" / "assistant" / "simulated.json")
    with state.held():
        assert [timer.actions[0]["entity_id"] for timer in state.saved.timers.values()] == ["light.desk_lamp"]
