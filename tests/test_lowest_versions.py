"""The lower bounds in pyproject.toml are true."""

import re
import subprocess
import tomllib
from hashlib import sha256

import pytest

from tests.servers.common import in_own_environment
from tests.support.manual import ROOT

TOOLS = "anthropic google-genai hypothesis ollama openai openpyxl psutil pytest pytest-asyncio pytest-timeout"
TESTS = """
    cases config formats/test_released.py gateway/test_endurance.py gateway/test_streams.py
    learning/test_learn.py models/embedded/test_convert.py models/test_pricing.py
    packs/home/actuator/test_languages.py report/test_page.py report/test_terminal.py stats/test_paired.py
    store/test_columns.py tools/test_examples.py traffic/test_redaction.py
"""
"""Between them, they use each library."""


@pytest.mark.real
def test_the_lowest_versions_work():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    bounded = [*project["dependencies"], *extras["home"], *extras["mcp"]]
    assert [each for each in bounded if ">=" not in each] == []
    pins = [re.sub(r">=([\w.]+)(,<[\w.]+)?", r"==\1", each, count=1) for each in bounded]
    packages = ["--editable", str(ROOT), *pins, *TOOLS.split(), "safetensors", "uv"]
    prefix = in_own_environment(f"lowest-{sha256(repr(packages).encode()).hexdigest()[:8]}", *packages)
    chosen = [f"tests/{each}" for each in TESTS.split()]
    command = [prefix / "bin/python", "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider", *chosen]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
