"""LiteLLM's real proxy, with its telemetry off and its catalogues read from disk."""

import os
from contextlib import contextmanager

from tests.servers.common import free_port, in_own_environment, running, wait_for

VERSION = "1.108.0"
KEY = "sk-" + "test" * 10
_CATALOGUES = (
    "MODEL_COST_MAP",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
    "AUTOROUTER_PRESETS",
    "ANTHROPIC_BETA_HEADERS",
)


@contextmanager
def litellm_proxy(config, **variables):
    """Serves the config file, and gives its process and origin. None of the user's keys reach it."""
    port, log = free_port(), config.with_suffix(".log")
    env = {
        "PATH": os.defpath,
        "HOME": str(config.parent),
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_TELEMETRY_DISABLED": "true",
        **{f"LITELLM_LOCAL_{name}": "true" for name in _CATALOGUES},
        **variables,
    }
    program = in_own_environment(f"litellm-{VERSION}", f"litellm[proxy]=={VERSION}") / "bin/litellm"
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    with running(command, log, env) as process:
        wait_for(f"http://127.0.0.1:{port}/health/liveliness", process, log)
        yield process, f"http://127.0.0.1:{port}"
