"""The README's first steps work."""

import re
import shlex
import tomllib

import openai
import pytest

from callsite.packs.home.demo import QUICK
from tests.support.manual import ROOT, example, shell
from tests.support.traffic import serving


def test_the_make_targets_exist():
    # A dry run, since these are what runs the tests.
    script = example("README.md", "make demo") + example("performance.md", "make bench")
    shown = shell(ROOT, re.sub(r"(?m)^make ", "make --dry-run ", script)).stdout
    for command in ("callsite demo", "pytest", "bench.py cpu wall --no-peers"):
        assert command in shown


@pytest.mark.real
def test_the_first_steps_work_from_a_wheel_and_a_second_demo_makes_no_calls(tmp_path):
    install = f"python -m pip install --quiet --no-deps --target site {shlex.quote(str(ROOT))}"
    *lines, serve = example("README.md", "callsite init", {"pip install .": install}).splitlines()
    _, demo, _, run, report, plan = (shell(tmp_path, line, PYTHONPATH="site") for line in lines)
    where = shell(tmp_path, "python -c 'import callsite; print(callsite.__file__)'", PYTHONPATH="site")
    assert where.stdout.startswith(str(tmp_path / "site"))

    assert "Download: 1.0 GB" in demo.stdout.splitlines()[1]
    assert int(re.search(r"(\d+) model calls made", demo.stderr)[1]) >= 2 * sum(QUICK.cases.values())
    assert shell(tmp_path, lines[1], PYTHONPATH="site").stderr.startswith("0 model calls made")
    routes = tomllib.loads((tmp_path / "callsite-demo" / "routes.toml").read_text())["routes"]
    assert list(routes) == ["intent", "ha_action", "actuator", "planner", "codegen"]

    assert "24 model calls made" in run.stderr
    assert "intent: 12 cases" in report.stdout
    assert "Wrote routes.toml" in plan.stderr
    assert serve.partition("#")[0].strip() == "callsite serve"
    with serving(tmp_path) as url, openai.OpenAI(base_url=url, api_key="unused") as client:
        said = [{"role": "user", "content": "Where is my parcel?"}]
        answer = client.chat.completions.with_raw_response.create(model="intent", messages=said, max_tokens=5)
    assert answer.headers["X-Callsite-Site"] == "intent"
    assert answer.parse().choices[0].message.content
