"""The time to score one generated agent over a virtual day, with the sandbox's start."""

import statistics
import time
from typing import Any

from callsite import Answer, Case, Score
from callsite.packs.home.agents.scoring import CODEGEN, behavioural_scorer

AGENT = """
import asyncio, time

async def loop(agent):
    while True:
        {body}

async def setup(agent):
    await agent.alert("started")
    agent.state["loops"] = [asyncio.create_task(loop(agent)) for _ in range({loops})]
"""
WAKE = 'agent.state["now"] = time.time(); await asyncio.sleep(1)'
PUBLISH = 'await agent.publish("beat", {}); await asyncio.sleep(10)'
BEATS = {"at": 0, "publish": {"beat": {}}, "every": 10}
RUNS = 7


def seconds(body: str, loops: int, *expected: dict[str, Any]) -> float:
    steps = [{"at": 0, "alert": True}, *expected, {"at": 86_400}]
    case = Case(expected=["setup"], vars={"scenario": {"steps": steps}})
    scorer, answer = behavioural_scorer(CODEGEN), Answer(AGENT.format(body=body, loops=loops))
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        score = scorer.grade(answer, case)
        times.append(time.perf_counter() - started)
        assert isinstance(score, Score)
        assert score.parts.get("behaviour"), score.reason
    return statistics.median(times)


def main() -> None:
    print(f"{seconds(WAKE, 0):.2f} s  alerts once")
    for loops in (1, 2, 3):
        print(f"{seconds(WAKE, loops):.2f} s  {loops} x a loop that wakes every second")
    print(f"{seconds(PUBLISH, 1, BEATS):.2f} s  publishes every 10 s")
    print(f"{seconds('await agent.mqtt_get(agent.name, 6)', 1):.2f} s  calls mqtt_get every 6 s")


if __name__ == "__main__":
    main()
