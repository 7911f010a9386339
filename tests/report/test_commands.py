"""`report`, `plan` and `check`, as a user runs them."""

import json

import pytest

from callsite.config.routes import load_routes
from tests.support.mock import chat
from tests.support.projects import callsite, write_project


@pytest.fixture
def folder(tmp_path, serve):
    server = serve(
        lambda call: chat("NO" if call.model == "cheap" and "Be brief" in str(call.body) else "YES")
    )
    cheap = f'[models.cheap]\nmodel = "openai:cheap"\nbase_url = "{server.url}"\n'
    cheap += "price = { input = 0.1, output = 0.2 }"
    write_project(tmp_path, server, model_lines=cheap, site_lines='system = "Say yes."\ncalls_per_day = 1000')
    assert callsite(tmp_path, "run").returncode == 0
    return tmp_path


def test_a_changed_prompt_fails_the_check_until_the_routes_are_planned_again(folder):
    assert "callsite plan" in callsite(folder, "check").stderr
    assert json.loads(callsite(folder, "plan", "--format", "json").stdout)["routes"] == {"intent": "m"}
    done = callsite(folder, "plan", "--no-require-proof", "--format", "json")
    assert "This plan is unproven" in done.stderr
    plan = json.loads(done.stdout)
    assert (plan["routes"], plan["monthly_saving_usd"]) == ({"intent": "cheap"}, pytest.approx(3.24))
    assert callsite(folder, "check").returncode == 0

    assert callsite(folder, "check", "--require-proof").returncode == 1

    config = folder / "callsite.toml"
    config.write_text(config.read_text().replace("Say yes", "Be brief"))
    stale = callsite(folder, "check")
    assert (stale.returncode, "out of date" in stale.stdout) == (1, True)
    callsite(folder, "run")
    broken = callsite(folder, "check")
    assert (broken.returncode, "lose 100.00 points" in broken.stdout) == (1, True)
    assert "Keep every site on m." in callsite(folder, "plan").stdout
    assert callsite(folder, "check").returncode == 0


def test_the_routes_change_only_when_a_plan_is_made(folder):
    callsite(folder.parent, "plan", "--no-require-proof", "--config", folder / "callsite.toml")
    assert callsite(folder, "plan", "--pin", "intent=m", "--dry-run").returncode == 0
    refused = callsite(folder, "plan", "--max-cost", "0.01")
    assert (refused.returncode, refused.stdout, "--max-cost" in refused.stderr) == (2, "", True)
    assert callsite(folder, "report", "-o", "out/report.html").stdout == ""
    assert (folder / "out/report.html").read_text().startswith("<!doctype html>")
    assert load_routes(folder / "routes.toml").routes["intent"].model == "cheap"


def test_no_output_replaces_an_input_or_belies_its_ending(folder):
    (folder / "sub").mkdir()
    before = {path: path.read_bytes() for path in folder.glob("*.*") if path.is_file()}
    for arguments, message in [
        (["export", "-o", "cases.jsonl"], "part of the project"),
        (["report", "-o", "sub/../cases.jsonl"], "part of the project"),
        (["plan", "--routes", "callsite.toml"], "part of the project"),
        (["report", "-o", "routes.toml"], "part of the project"),
        (["export", "-o", ".callsite/store.db"], "part of the project"),
        (["report", "-o", "report.pdf"], "writes no .pdf files"),
    ]:
        done = callsite(folder, *arguments)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in folder.glob("*.*") if path.is_file()} == before
