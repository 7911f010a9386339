"""The real deepagents, in a folder of its own: its many packages would slow every other test's start."""

import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.servers.common import SERVERS

VERSION = "0.7.32"
PACKAGES = [f"deepagents=={VERSION}", "langchain-openai==1.8.11"]
CONSTRAINTS = Path(__file__).parents[2] / "constraints.txt"


def install():
    """Installs it if need be, and returns the folder to put on PYTHONPATH."""
    folder = SERVERS / f"deepagents-{VERSION}-{sys.implementation.cache_tag}"
    SERVERS.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            pip = (
                ["uv", "pip", "install", "--python", sys.executable]
                if shutil.which("uv")
                else [sys.executable, "-m", "pip", "install"]
            )
            subprocess.run([*pip, "-q", "--target", folder, "-c", CONSTRAINTS, *PACKAGES], check=True)
            (folder / "installed").touch()
    return folder
