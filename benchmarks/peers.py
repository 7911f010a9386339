"""Inspect and LiteLLM, each in an environment of its own, set to reach nothing but the mock."""

import os
import secrets
import socket
import subprocess
import sys
import time
import venv

from harness import BYTECODE, PATH, SERVERS, launch, scratch

INSPECT, LITELLM = "0.3.298", "1.108.0"
LITELLM_KEY = f"sk-{secrets.token_hex(32)}"  # Its proxy does not start without one.
_LITELLM_CATALOGUES = (
    "MODEL_COST_MAP",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
    "AUTOROUTER_PRESETS",
    "ANTHROPIC_BETA_HEADERS",
)


def installed(name, version, *packages):
    prefix = SERVERS / f"{name}-{version}"
    if not (prefix / "installed").exists():
        print(f"Installing {name} {version} in {prefix}", file=sys.stderr)
        venv.create(prefix, clear=True, symlinks=True, with_pip=True)
        subprocess.run([prefix / "bin/pip", "install", "--quiet", *packages], check=True)
        (prefix / "installed").touch()
    return prefix / "bin" / name


def environment(home, **variables):
    """None of the user's keys, proxies or hooks. Inspect sends telemetry only through a hook."""
    return {"PATH": os.defpath, "HOME": str(home), "PYTHONPYCACHEPREFIX": BYTECODE, **variables}


def inspect_program():
    return installed("inspect", INSPECT, f"inspect-ai=={INSPECT}", "openai==3.76.1")


def start_litellm(stack, upstream):
    program = installed("litellm", LITELLM, f"litellm[proxy]=={LITELLM}")
    folder = scratch(stack)
    (folder / "config.yaml").write_text(
        "model_list:\n- model_name: gpt-4o\n"
        f"  litellm_params: {{model: openai/gpt-4o, api_base: '{upstream}/v1', api_key: none}}\n"
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    offline = {f"LITELLM_LOCAL_{name}": "true" for name in _LITELLM_CATALOGUES}
    env = environment(
        folder,
        LITELLM_MASTER_KEY=LITELLM_KEY,
        LITELLM_TELEMETRY_DISABLED="true",
        LITELLM_LOG="ERROR",
        **offline,
    )
    log = stack.enter_context((folder / "log").open("w"))
    command = [program, "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
    process = launch(stack, command, cwd=folder, env=env, stdout=log, stderr=log)
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, f"http://127.0.0.1:{port}{PATH}"
        time.sleep(0.2)
    raise SystemExit(f"LiteLLM did not start:\n{(folder / 'log').read_text()[-4000:]}")
