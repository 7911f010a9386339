"""Gateways in separate folders, as on separate machines, that share a real Valkey."""

import asyncio
import contextlib
import signal

import pytest

from tests.gateway.processes import answering_tools, eventually, started
from tests.gateway.served import at, served_from, until, write_config, write_routes
from tests.gateway.test_budget import CAP, PRICE, Billing, burst
from tests.gateway.test_workers import TOOLS
from tests.gateway.upstreams import answer, chat_only, says
from tests.servers.common import free_port
from tests.servers.valkey import PASSWORD, valkey
from tests.support.manual import example
from tests.support.mock import error
from tests.support.traffic import run
from tests.traffic.audits.rig import Models, always, ask, gateway_in, plan, status

pytestmark = pytest.mark.real


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("REDIS_PASSWORD", PASSWORD)
    return free_port()


@pytest.fixture
def state(port):
    line = example("production.md", "state =", {"redis.internal:6379": f"127.0.0.1:{port}"})
    return {"state": line.split('"')[1]}


@pytest.fixture
def folders(tmp_path):
    made = [tmp_path / name for name in ("one", "other", "third")]
    for each in made:
        each.mkdir()
    return made


@contextlib.asynccontextmanager
async def both(folders, start):
    async with start(folders[0]) as one, start(folders[1]) as other:
        yield one, other


async def state_is(served, up):
    async def check():
        return (await served.send("GET", "/health")).json["state_ok"] is up

    await eventually(check)


async def test_they_share_one_cap_which_outlasts_a_gateway_and_the_servers_data(
    serve, tmp_path, folders, port, state
):
    upstream = Billing()
    models = {"big": at(serve(upstream), price=PRICE)}
    for each in folders:
        write_config(each, models, gateway=CAP | state)
    with valkey(tmp_path, port) as server:
        async with both(folders, started) as (one, other):
            assert await burst(one, other, calls=25) == {200, 429}
            assert upstream.is_at_the_cap()

            async def knows_the_spend():
                return (await one.metrics())["spent_today_usd"] >= 1

            await eventually(knows_the_spend)
            other.state.kill()
            server.kill()
            await state_is(one, up=False)
            with valkey(tmp_path, port):
                await state_is(one, up=True)
                await asyncio.sleep(0.5)
                async with served_from(folders[2]) as third:
                    assert await burst(one, third, calls=3) == {429}
    assert upstream.is_at_the_cap()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
async def test_without_the_server_calls_flow_and_the_cap_holds(serve, tmp_path, folders, port, state, fault):
    upstream = Billing(1000)
    models = {"big": at(serve(upstream), price=PRICE)}
    for each in folders:
        write_config(each, models, gateway=CAP | state)
    with valkey(tmp_path, port) as server:
        async with both(folders, started) as (one, other):
            assert await burst(one, other, calls=5, max_tokens=1000) == {200}
            await asyncio.sleep(0.5)
            server.send_signal(fault)
            assert await burst(one, other, calls=20, max_tokens=1000) == {200}
            assert await burst(one, other, calls=20, max_tokens=1000) == {200, 429}
            assert abs(upstream.billed - 1) <= 2 * upstream.one_call
            assert (await one.metrics())["state_up"] == 0
            one.state.terminate()
            said = (await one.state.communicate())[1].decode()
        server.kill()
    assert ("keeps to its share" in said, PASSWORD in said, "Traceback" in said) == (True, False, False)


async def test_a_loop_and_a_response_go_on_at_another_when_one_is_killed(
    serve, tmp_path, folders, port, state
):
    def big(call):
        asks = call.body.get("tools") and len(call.body["messages"]) == 1
        return (
            answer(call, calls=[("weather", {})]) if asks else answer(call, f"{len(call.body['messages'])}")
        )

    small = serve(lambda call: error(400, "No.") if len(call.body["messages"]) == 1 else says("small")(call))
    models = {"big": at(serve(chat_only(big))), "small": at(small)}
    for each in folders:
        write_config(each, models, gateway=state)
        write_routes(each, {"loop": ["small", "big"]})
    with valkey(tmp_path, port) as server:
        async with both(folders, started) as (one, other):
            first = await one.ask(site="loop", tools=TOOLS)
            earlier, deleted = [(await one.ask("responses")).json["id"] for _ in range(2)]
            await other.send("DELETE", f"/v1/responses/{deleted}")
            assert (await one.send("GET", f"/v1/responses/{deleted}")).status == 404
            one.state.kill()
            second = await other.ask(site="loop", tools=TOOLS, messages=answering_tools(first, "hello"))
            assert (second.model, second.headers["X-Callsite-Fallback"]) == ("big", "tool_loop")
            later = await other.ask("responses", previous_response_id=earlier)
            server.kill()
            assert (await other.ask("responses", previous_response_id=later.json["id"])).text == "5"


async def test_a_withdrawal_on_one_reaches_the_other_and_outlasts_the_server(
    serve, tmp_path, folders, port, state, monkeypatch
):
    monkeypatch.delenv("CALLSITE_AUDITS")
    models = Models(serve, big=always("YES"), small=always("NO"))
    for each in folders:
        models.configure(each, gateway={"audit": {"share": 1.0}} | state)
        plan(each)
    with valkey(tmp_path, port):
        async with both(folders, gateway_in) as (one, other):
            assert (await ask(one, range(16)))[-1] == "big"
            await until(lambda: other.state.router.table.withdrawn)
            assert await ask(other, [1]) == ["big"]
        assert status(folders[2])["audits"][0]["status"] == "withdrawn"
    async with gateway_in(folders[1]) as alone:
        assert await ask(alone, [1]) == ["big"]
    with valkey(tmp_path, port):
        async with gateway_in(folders[1]) as other:
            assert await ask(other, [1]) == ["big"]
            run(folders[2], "audits", "undo", 1)
            await until(lambda: not other.state.router.table.withdrawn)


async def test_a_restart_while_the_server_is_down_keeps_even_estimated_spend(serve, tmp_path, state):
    upstream = Billing(reports=False, prompt=5)
    write_config(tmp_path, {"big": at(serve(upstream), price=PRICE)}, gateway=CAP | state)
    for _ in range(3):
        async with served_from(tmp_path) as served:
            await burst(served, calls=10)
    assert upstream.is_at_the_cap()
