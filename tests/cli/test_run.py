import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.mock import chat
from tests.support.projects import callsite, write_project


@pytest.fixture
def server(serve, tmp_path):
    """A project with a priced model, m, and one of unknown price, other."""
    server = serve(
        lambda call: chat("YES" if call.model == "m" or call.prompt != "intent 1" else "[red]\x1b[2Jno[/]")
    )
    write_project(
        tmp_path,
        server,
        cases=4,
        model_lines=f'[models.other]\nmodel = "openai:other"\nbase_url = "{server.url}"',
    )
    return server


def test_a_dry_run_counts_and_prices_the_calls_and_makes_none(server, tmp_path):
    done = callsite(tmp_path, "run", "--dry-run", "--repeat", 50)
    assert [line.split() for line in done.stdout.splitlines()[1:3]] == [
        ["m", "intent", "200", "$0.0052"],
        ["other", "intent", "200", "unknown"],
    ]
    assert "400 calls to make, about $0.0052 plus an unknown cost for other." in done.stdout
    assert (server.calls, (tmp_path / ".callsite").exists()) == ([], False)


def test_the_environment_picks_models_and_forces_a_rerun(server, tmp_path):
    assert "Spent: unknown" in callsite(tmp_path, "run", EVAL_MODELS="other", EVAL_FORCE_RERUN="0").stderr
    callsite(tmp_path, "run", EVAL_MODELS=" m, openai:other ", EVAL_FORCE_RERUN="1")
    callsite(tmp_path, "run", "-m", "m", "--force", EVAL_MODELS="other")
    assert [sum(call.model == name for call in server.calls) for name in ("m", "other")] == [8, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-m", "othr"], 'Did you mean "other"?'),
        (["run", "--site", "intnet"], 'Did you mean "intent"?'),
        (["run", "--repeat", "0"], "1 or more"),
        (["run", "--budget", "nan"], "amount in dollars"),
        (["run", "--config", "gone.toml"], "gone.toml: no such file"),
        (["show", "--case", "c9"], 'there is no case "c9"'),
    ],
)
def test_bad_input_exits_2_before_any_call(server, tmp_path, arguments, message):
    done = callsite(tmp_path, *arguments)
    assert (done.returncode, done.stdout, server.calls) == (2, "", [])
    assert message in done.stderr


def test_a_terminal_gets_a_bar_with_the_spend_and_the_time_left(server, tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "callsite", "run", "-m", "m"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    subprocess.run(
        command, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL, stderr=terminal, check=True
    )
    shown = os.read(screen, 2**16).decode()
    os.close(screen), os.close(terminal)
    assert "4/4 calls, spent $0.0005, 0:00:00 left" in shown


def test_show_puts_answers_side_by_side_and_keeps_them_as_text(server, tmp_path):
    callsite(tmp_path, "run")
    table = callsite(tmp_path, "show", "--disagree").stdout
    assert any("m: pass" in line and "other: FAIL" in line for line in table.splitlines())
    assert r"[red]\x1b[2Jno[/]" in table
    assert "intent 0" not in table
    (case,) = json.loads(callsite(tmp_path, "show", "--failed", "-m", "other", "--format", "json").stdout)[
        "cases"
    ]
    assert (case["id"], [answer["text"] for answer in case["answers"]]) == ("c1", ["[red]\x1b[2Jno[/]"])


def test_the_state_stays_beside_a_config_in_another_folder(server, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    assert callsite(tmp_path / "elsewhere", "run", "--config", "../callsite.toml").returncode == 0
    assert (tmp_path / ".callsite" / "store.db").exists()
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_help_imports_nothing_heavy(tmp_path):
    imported = callsite(tmp_path, "--help", PYTHONPROFILEIMPORTTIME="1").stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"aiohttp", "matplotlib", "numpy", "pydantic", "rich", "scipy", "xllamacpp"}


def test_an_hourly_price_is_estimated_only_from_past_calls_and_reaches_the_plan(server, tmp_path):
    other = f'[models.other]\nmodel = "openai:m"\nbase_url = "{server.url}"\nprice = {{ per_hour = 0.001 }}'
    write_project(tmp_path, server, cases=4, model_lines=other, site_lines="calls_per_day = 9")
    assert "A price by the hour needs past calls" in callsite(tmp_path, "run", "--dry-run").stdout
    callsite(tmp_path, "run", "--limit", 2)
    assert "unknown" not in callsite(tmp_path, "run", "--dry-run").stdout
    assert (
        "that costs $0.7200" in callsite(tmp_path, "plan", "--pin", "intent=other", "--format", "json").stdout
    )


def test_an_unknown_reference_does_not_hide_what_a_run_spent(server, tmp_path):
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace('reference = "m"', 'reference = "openai:absent"'))
    done = callsite(tmp_path, "run")
    assert (done.returncode, "4/4" in done.stdout, "8 model calls made" in done.stderr) == (0, True, True)
    assert "is not one of the models" in callsite(tmp_path, "plan").stderr
