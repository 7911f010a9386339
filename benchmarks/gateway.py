"""The gateway's requests per second, as a share of a bare aiohttp pass-through's in the same run.

    python benchmarks/gateway.py [--seconds 2] [--rounds 5]

The mock model, each proxy and the load are separate processes on loopback. The proxies take turns, round
after round, so that a change in the machine's load falls on all of them. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import aiohttp
from aiohttp import web

AT_ONCE = 32
SIZES = {"1 KB": 1_000, "100 KB": 100_000}
PATH = "/v1/chat/completions"
SITES = 5


async def model(request):
    """The counts differ from call to call, as a real model's do, so that no price is simply remembered."""
    size = len(await request.read())
    usage = {"prompt_tokens": size // 4 + random.randrange(50), "completion_tokens": random.randrange(1, 500)}
    choice = {"index": 0, "message": {"role": "assistant", "content": "ACTUATE"}, "finish_reason": "stop"}
    return web.json_response({"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage})


async def listen(upstream):
    """The mock model or, given its address, the pass-through, which only changes the model's name."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def forward(request):
            if request.query:  # Not even that.
                data = await request.read()
            else:
                data = json.dumps(await request.json() | {"model": "gpt-4o"}).encode()
            headers = {"Content-Type": "application/json"}
            async with session.post(upstream + PATH, data=data, headers=headers) as response:
                return web.Response(body=await response.read(), status=response.status, headers=headers)

        app = web.Application()
        app.router.add_post(PATH, forward if upstream else model)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
        await asyncio.Event().wait()


def bodies(size):
    """Calls from a few sites under one model name, each with a clock in its prompt and its own question."""
    chance = random.Random(size)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(2000)]

    def text(length):
        return "".join(" ".join(chance.choices(words, k=12)) + ".\n" for _ in range(length // 80 + 1))

    prompts = [text(size - 250) for _ in range(SITES)]
    for number in range(200):
        system = f"The time is 12:{number // 60:02}:{number % 60:02}.\n{prompts[number % SITES]}"
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text(1)}]
        yield json.dumps({"model": "gpt-4o", "messages": messages, "max_tokens": 10}).encode()


async def load(url, payloads, seconds):
    done = 0
    async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:

        async def client():
            nonlocal done
            while time.perf_counter() < started + seconds:
                async with session.post(url, data=random.choice(payloads)) as response:
                    if b"ACTUATE" not in (said := await response.read()):
                        raise SystemExit(f"{url} answered {said!r}")
                done += 1

        started = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(AT_ONCE)))
        return done, time.perf_counter() - started


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def start(stack, *arguments, folder=None):
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process, process.stdout.readline().split()[-1]


def start_gateway(stack, upstream, *flags):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    # A list price is looked up for each call, and the recording never reaches its cap.
    (folder / "callsite.toml").write_text(
        f'[models.big]\nmodel = "openai:gpt-4o"\nbase_url = "{upstream}/v1"\n'
        "[gateway.record]\nmax_mb = 10000\n"
    )
    process, url = start(stack, "-m", "callsite", "serve", "--port", "0", *flags, folder=folder)
    return process, url + PATH


def measure(proxies, payloads, seconds, rounds):
    """For each proxy and round, the requests a second and the milliseconds of CPU a request."""
    found = defaultdict(list)
    for turn in range(rounds + 1):
        for name, (process, url) in proxies.items():
            before = cpu_seconds(process)
            done, took = asyncio.run(load(url, payloads, seconds if turn else 1))
            time.sleep(0.3)  # The recorder's last batch is its own cost, and not the next proxy's.
            if turn:
                found[name].append((done / took, 1000 * (cpu_seconds(process) - before) / done))
    return found


def share(rounds, floor):
    return statistics.median(ours[0] / theirs[0] for ours, theirs in zip(rounds, floor, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Prompt | Proxy | Requests/s | Of bytes only | Of parsing | CPU ms a request | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    with contextlib.ExitStack() as stack:
        _, upstream = start(stack, __file__, "listen", "")
        bare, url = start(stack, __file__, "listen", upstream)
        proxies = {
            "pass-through, bytes only": (bare, f"{url}{PATH}?bytes"),
            "pass-through, parsing": (bare, url + PATH),
            "callsite serve": start_gateway(stack, upstream),
            "callsite serve --record": start_gateway(stack, upstream, "--record"),
        }
        for label, size in SIZES.items():
            found = measure(proxies, list(bodies(size)), options.seconds, options.rounds)
            for name, rounds in found.items():
                rate, cpu = map(statistics.median, zip(*rounds, strict=True))
                shares = [f"{share(rounds, floor):.0%}" for floor in list(found.values())[:2]]
                cells = [
                    label,
                    name,
                    f"{rate:,.0f}",
                    *shares,
                    f"{cpu:.2f}",
                    f"{peak_mb(proxies[name][0]):.0f}",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["listen"]:
        asyncio.run(listen(sys.argv[2]))
    else:
        main()
