"""Joining a Ray cluster for the length of a run."""

import contextlib
import logging
import os
import socket
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from callsite.core.errors import CallsiteError
from callsite.core.text import shorten

_KNOCK_S = 10
_FIX = "Start a node of the cluster on this machine with `ray start`, and give the address that it prints."


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    if not find_spec("ray"):
        raise CallsiteError(
            '--ray needs the extra "ray". In callsite\'s folder, run: pip install ".[ray]". '
            'If you installed from a git URL: pip install "callsite[ray] @ git+URL".'
        )
    if address != "auto":
        _knock(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():  # A notebook's own connection is used, and left open.
        yield
        return
    try:
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise CallsiteError(f"--ray {address}: cannot join it. {shorten(str(error), 600)}\n{_FIX}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would keep trying a dead address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise CallsiteError(f'--ray is "{address}". Give the head node\'s HOST:PORT, or auto.')
    try:
        socket.create_connection((host.strip("[]"), int(port)), _KNOCK_S).close()
    except (OSError, UnicodeError) as error:
        raise CallsiteError(f"--ray {address}: nothing answers there ({error}). {_FIX}") from None
