"""LiteLLM's real proxy, with its telemetry off and its catalogues read from disk."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from filelock import FileLock

from tests.servers.common import SERVERS, free_port, running, wait_for

VERSION = "1.108.0"
KEY = "sk-" + "test" * 10
_CATALOGUES = (
    "MODEL_COST_MAP",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
    "AUTOROUTER_PRESETS",
    "ANTHROPIC_BETA_HEADERS",
)


def install():
    prefix = SERVERS / f"litellm-{VERSION}"
    SERVERS.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            python = prefix / "bin/python"
            fast = shutil.which("uv")
            subprocess.run(
                [sys.executable, "-m", "venv", "--clear", *["--without-pip"] * bool(fast), prefix], check=True
            )
            pip = [fast, "pip", "install", "--python", python] if fast else [python, "-m", "pip", "install"]
            subprocess.run([*pip, "-q", f"litellm[proxy]=={VERSION}"], check=True)
            (prefix / "installed").touch()
    return prefix / "bin/litellm"


@contextmanager
def litellm_proxy(config, **variables):
    """Serves the config file, and gives the base URL. None of the user's keys reach it."""
    port, log = free_port(), config.with_suffix(".log")
    env = {
        "PATH": os.defpath,
        "HOME": str(config.parent),
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_TELEMETRY_DISABLED": "true",
        **{f"LITELLM_LOCAL_{name}": "true" for name in _CATALOGUES},
        **variables,
    }
    command = [install(), "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    with running(command, log, env) as process:
        wait_for(f"http://127.0.0.1:{port}/health/liveliness", process, log)
        yield f"http://127.0.0.1:{port}/v1"
