import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from callsite import Project
from callsite.cli.demo import FOLDER, _write_project
from callsite.packs.home.demo import FULL, QUICK

SITES = ["intent", "ha_action", "actuator", "planner", "codegen"]


def test_one_demo_replaces_the_others_files_but_never_the_users_edits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _write_project(QUICK, FULL)
    (FOLDER / "cases" / "intent.jsonl").write_text('{"prompt": "mine", "expected": "OTHER"}')
    _write_project(FULL, QUICK)
    results = Project.load(FOLDER).results()
    assert results.reference == "smol-1.7b"
    assert {name: len(site.cases) for name, site in results.sites.items()} == {**FULL.cases, "intent": 1}
    assert sum(case.must_refuse for case in results.sites["actuator"].cases) == 2


@pytest.mark.real
def test_the_quick_demo_runs_from_a_wheel_and_a_second_run_makes_no_calls(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, Path(__file__).parents[2]], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True
    )

    def demo():
        launch = f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r}); import callsite.__main__"
        command = [sys.executable, "-c", launch, "demo", "--quick"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    first, second = demo(), demo()
    assert "Download: 1.0 GB" in first.stdout.splitlines()[1]
    assert int(re.search(r"(\d+) model calls made", first.stderr)[1]) >= 2 * sum(QUICK.cases.values())
    assert "0 model calls made" in second.stderr.splitlines()[0][:18]
    routes = tomllib.loads((tmp_path / FOLDER / "routes.toml").read_text())["routes"]
    assert list(routes) == SITES
