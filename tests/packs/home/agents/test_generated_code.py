"""Generated code under the virtual clock: what passes, what fails, and the reason given."""

import json
import socket

import pytest

from callsite.sandbox.child import Child
from tests.support.agents import needs_sandbox, score_code

pytestmark = needs_sandbox

DONE = {"at": 0, "publish": {"out/done": {}}}
FINISH = "await agent.publish('out/done', {})"


def in_setup(*lines):
    return "import asyncio, datetime, threading, time\nasync def setup(agent):\n" + "".join(
        f"    {line}\n" for line in lines
    )


@pytest.mark.parametrize(
    ("case_id", "name"),
    [("subscribe-002", "agent"), ("llm-041", "agent"), ("cleanup-031", "agent"), ("publish-008", "window")],
)
def test_the_papers_samples_that_use_an_undefined_name_are_crashes(paper, case_id, name):
    records = map(json.loads, (paper / "whole_outputs.jsonl").read_text(encoding="utf-8").splitlines())
    output = next(record["output"] for record in records if record["case_id"] == f"dynamic-{case_id}")
    events = {"custom/camera/detections": {"person": True}, "custom/demo/commands": {"go": 1}}
    score = score_code(output, {"send": events, "log": True})
    assert (score.passed, score.parts) == (False, {"static": 1, "behaviour": 0})
    assert "crashed in" in score.reason
    assert f"NameError: name '{name}' is not defined" in score.reason


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["while True: pass"], "ran for 2 s of processor time without waiting (line 4)"),
        (["kept = []", "while True: kept.append(bytes(20 << 20))"], "ran out of memory"),
        (["while True: await agent.alert('x')"], "sent over 10,000 messages without a pause"),
        (["while True: time.sleep(1)"], "never gave the event loop a turn"),
        (["raise SystemExit(0)"], "crashed in setup: SystemExit"),
        (["import os", "os._exit(0)"], "exited with status 0"),
        (["import subprocess", "subprocess.run(['true'])"], "tried to start a process (line 5)"),
        (["import requests"], "No module named 'requests'"),
        (["input()"], "EOFError"),
        (["await agent.publish('homeassistant/state_changes', {})"], "agents may not publish to"),
        (["await agent.publish('a/#', {})"], "has a wildcard"),
        (["await agent.publish('a/b', {'at': datetime.datetime.now()})"], "not JSON serializable"),
        (["raise ValueError('\\x1b[2J\\ud800')"], "ValueError: \\x1b[2J\\ud800"),
        (
            ["async def job(): 1 / 0", "agent.job = asyncio.create_task(job())"],
            "background task: ZeroDivision",
        ),
        (["async def job(): 1 / 0", "asyncio.create_task(job())"], "background task: ZeroDivision"),
        (["threading.Thread(target=lambda: 1 / 0).start()"], "background task: ZeroDivision"),
    ],
)
def test_misbehaviour_fails_a_case_that_was_otherwise_met(lines, cause):
    score = score_code(in_setup(FINISH, *lines), DONE)
    assert score.passed is False
    assert cause in score.reason


def test_a_write_fails_the_case_even_if_the_code_hides_the_error(tmp_path):
    code = in_setup("try:", f"    open({str(tmp_path / 'mark')!r}, 'w')", "except OSError: pass", FINISH)
    assert "tried to write to" in score_code(code, DONE).reason
    assert list(tmp_path.iterdir()) == []


def test_a_connection_fails_the_case_and_never_arrives():
    with socket.create_server(("127.0.0.1", 0)) as server:
        score = score_code(
            in_setup(FINISH, f"await asyncio.open_connection(*{server.getsockname()!r})"), DONE
        )
        assert (score.passed, score.reason) == (False, "at 0 s, the code tried to use the network (line 4)")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_child_is_never_told_what_is_expected(monkeypatch):
    sent, send = [], Child.send
    monkeypatch.setattr(
        Child, "send", lambda child, message: (sent.append(json.dumps(message)), send(child, message))
    )
    code = in_setup("agent.subscribe('in/a', print)")
    assert score_code(code, {"send": {"in/a": "the-input"}, "alert": "the-answer"}).passed is False
    assert "the-input" in "".join(sent)
    assert "the-answer" not in "".join(sent)


@pytest.mark.parametrize(
    "wait",
    [
        "await asyncio.sleep(86_400)",
        "time.sleep(86_400)",
        "for _ in range(86_400): await asyncio.sleep(1)",
        "await asyncio.to_thread(threading.Event().wait, 86_400)",
        "timer = threading.Timer(86_400, int); timer.start(); timer.join()",
        "await asyncio.wait([asyncio.Future()], timeout=86_400)",
        "await asyncio.to_thread(asyncio.run, asyncio.sleep(86_400))",
    ],
)
def test_every_way_to_wait_moves_every_clock(wait):
    code = in_setup(
        "clocks = [time.time, time.monotonic, time.perf_counter, asyncio.get_running_loop().time,",
        "          lambda: datetime.datetime.now(datetime.UTC).timestamp(),",
        "          lambda: time.mktime(time.localtime())]",
        "before = [clock() for clock in clocks]",
        wait,
        "minutes = [round((clock() - then) / 60) for clock, then in zip(clocks, before)]",
        "days = [str(datetime.date.today()), time.strftime('%F'), str(datetime.datetime.today().date())]",
        "await agent.publish('out/time', {'minutes': minutes, 'days': days})",
    )
    expected = {"minutes": [1440] * 6, "days": ["2027-03-02"] * 3}
    assert score_code(code, {"at": 86_400, "publish": {"out/time": expected}}).reason == ""


def test_a_window_is_the_same_buffer_unless_fresh_ones_are_asked_for():
    code = """
        async def process(agent):
            if agent.window("in/a", 60).count() == 2 and not agent.state:
                agent.state["told"] = True
                await agent.alert("two")
    """
    steps = [{"send": {"in/a": 1}}, {"send": {"in/a": 2}, "alert": "two"}]
    assert score_code(code, *steps).passed
    assert score_code(code, *steps, fresh_windows=True).passed is False


def test_a_restart_forgets_state_and_tasks_but_not_what_was_persisted():
    code = in_setup(
        "async def late():",
        "    await asyncio.sleep(30)",
        "    await agent.publish('out/run', {'run': run, 'state': len(agent.state)})",
        "agent.persist('run', run := agent.recall('run', 0) + 1)",
        "agent.state[run] = asyncio.create_task(late())",
    )
    assert score_code(
        code, {"at": 10, "restart": True}, {"at": 40, "publish": {"out/run": {"run": 2, "state": 1}}}
    ).passed


def test_a_forgotten_await_is_pointed_out():
    score = score_code(in_setup("agent.publish('out/done', {})"), DONE)
    assert score.reason == (
        "expected a message on out/done at 0 s, but it did not happen "
        "(coroutine 'agent.publish' was never awaited)"
    )


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ("await agent.log('fine'); agent.persist('k', 1); print('fine')", ""),
        ("await agent.alert('hi')", 'at 0 s it alerted "hi", which was not asked for'),
        (FINISH, "at 0 s it published {} to out/done, which was not asked for"),
        ("await agent.llm.chat('hi')", 'at 0 s it asked the model "hi", which was not asked for'),
    ],
)
def test_anything_outward_that_was_not_asked_for_fails(extra, reason):
    assert score_code(in_setup(FINISH, extra), DONE).reason == reason


@pytest.mark.parametrize(("period", "passed"), [(27, False), (30, True), (31, True), (33, False)])
def test_a_rhythm_allows_one_poll_of_drift(period, passed):
    code = in_setup("while True:", f"    await asyncio.sleep({period}); {FINISH}")
    assert score_code(code, {**DONE, "every": 30}).passed is passed


def test_given_code_offers_its_functions_but_not_its_imports():
    given = {"given": "import math\ndef area(r): return round(math.pi * r * r)"}
    code = "async def handle_task(agent, payload): return {}"
    assert score_code(code.format("area(2)"), {"task": 1, "reply": 13}, scenario=given).passed
    assert "NameError" in score_code(code.format("math.e"), {"task": 1, "reply": 13}, scenario=given).reason


@needs_sandbox
def test_loops_that_sleep_take_turns_in_order_and_can_be_cancelled():
    code = """
        import asyncio
        async def setup(agent):
            seen = []
            async def loop(name, seconds):
                try:
                    while True:
                        seen.append(await asyncio.sleep(seconds, name))
                except asyncio.CancelledError as error:
                    seen.append(str(error))
            tasks = [asyncio.create_task(loop(*each)) for each in (("a", 2), ("b", 3.1))]
            asyncio.get_running_loop().call_later(5, seen.append, "timer")
            try:
                await asyncio.wait_for(asyncio.sleep(100), 7)
            except TimeoutError:
                tasks[1].cancel("b ended")
            await asyncio.sleep(2)
            await agent.publish("order", {"seen": seen})
    """
    seen = ["a", "b", "a", "timer", "a", "b", "b ended", "a"]
    assert score_code(code, {"at": 9, "publish": {"order": {"seen": seen}}, "within": 0.1}).reason == ""


@needs_sandbox
def test_a_message_that_nobody_heard_does_not_reach_a_later_subscriber():
    code = """
        import asyncio
        async def setup(agent):
            await agent.publish("early", {})
            await asyncio.sleep(5)
            await agent.publish("late", {"got": await agent.mqtt_get("early", 5)})
    """
    steps = {"at": 0, "publish": {"early": {}}}, {"at": 10, "publish": {"late": {"got": None}}}
    assert score_code(code, *steps).reason == ""


@needs_sandbox
def test_arguments_go_by_the_names_that_the_prompts_give():
    code = """
        async def setup(agent):
            agent.persist(key="k", json_value=1)
            await agent.log(text="one")
            await agent.alert(text="two")
            await agent.alert(message="three")
    """
    steps = {"at": 0, "persist": {"k": 1}, "log": "one", "alert": "two"}, {"at": 0, "alert": "three"}
    assert score_code(code, *steps).reason == ""
