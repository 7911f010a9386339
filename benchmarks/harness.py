"""What the benchmarks share: the mock model, the ways of measuring, and the table. It needs Linux."""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PATH = "/v1/chat/completions"
CALLSITE = [sys.executable, "-m", "callsite"]
ROOT = Path(__file__).resolve().parents[1]
SERVERS = Path(os.environ.get("CALLSITE_TEST_SERVERS") or ROOT / ".servers").resolve()

sys.path.append(str(ROOT))  # The peers are installed and started as the tests' servers are.

# Every program is measured with its bytecode cached, as it is after an ordinary installation.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
BYTECODE = os.environ.setdefault("PYTHONPYCACHEPREFIX", str(SERVERS / "bytecode"))


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


class Row(NamedTuple):
    what: str
    target: str
    ours: str
    beside: str = ""
    met: bool | None = None

    def __str__(self):
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {' | '.join([*self[:4], verdict])} |"


HEADER = "| What | Target | callsite | In the same run | Met |\n|---|---|---|---|---|"


def timed(command, folder=None, env=None):
    """What a command costs, from its start to its exit."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()[-4000:]}")
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def scratch(stack):
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def launch(stack, command, **options):
    """A process that ends with `stack`."""
    process = subprocess.Popen(list(map(str, command)), text=True, **options)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process


def start(stack, *arguments, folder=None):
    """A Python server whose first line ends with its address."""
    process = launch(stack, [sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE)
    return process, process.stdout.readline().split()[-1]


def start_mock(stack, delay_s=0):
    """The address of a model that answers ACTUATE."""
    return start(stack, __file__, delay_s)[1]


async def serve(handler):
    from aiohttp import web

    app = web.Application()
    app.router.add_post(PATH, handler)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


def mock(delay_s):
    from aiohttp import web

    async def answer(request):
        # The counts differ from call to call, as a real model's do, so that no price is simply remembered.
        read, written = len(await request.read()) // 4 + random.randrange(50), random.randrange(1, 500)
        if delay_s:
            await asyncio.sleep(delay_s)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        choice = {"index": 0, "message": {"role": "assistant", "content": "ACTUATE"}, "finish_reason": "stop"}
        envelope = {"id": "c", "object": "chat.completion", "created": 0, "model": "gpt-4o"}
        return web.json_response({**envelope, "choices": [choice], "usage": usage})

    asyncio.run(serve(answer))


if __name__ == "__main__":
    mock(float(sys.argv[1]))
