"""A real Mosquitto broker on loopback.

with mosquitto(tmp_path) as port:
    ...
"""

import getpass
import socket
import time
from contextlib import contextmanager

from tests.servers.common import free_port, installed, running

VERSION = "2.0.20"


@contextmanager
def mosquitto(folder, port=None):
    prefix = installed(f"mosquitto-{VERSION}", f"mosquitto={VERSION}")
    port = port or free_port()
    folder.mkdir(parents=True, exist_ok=True)
    settings, log = folder / "mosquitto.conf", folder / "output.log"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n")
    with running([prefix / "sbin" / "mosquitto", "-c", settings], log, {}) as process:
        deadline = time.monotonic() + 60
        while not _listens(port):
            assert process.poll() is None, f"it stopped:\n{log.read_text()}"
            assert time.monotonic() < deadline, f"it did not start:\n{log.read_text()}"
            time.sleep(0.1)
        yield port


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
