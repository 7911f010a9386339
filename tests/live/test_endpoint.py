import asyncio
import json
import urllib.error
import urllib.request
from functools import partial

import pytest
from aiohttp import web

from callsite.config.routes import Route, Routes
from callsite.interop.wactorz import WactorzReset
from callsite.live.endpoint import KEY_VARIABLE, chat_url, endpoint, run_command
from callsite.live.meter import meter
from callsite.live.parts import Fault
from tests.support.mock import chat, error, out_of_credit


async def never(_):
    await asyncio.sleep(30)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: web.Response(status=500), "HTTP 500"),
        (lambda _: web.Response(status=401), KEY_VARIABLE),
        (lambda _: web.Response(status=307, headers={"Location": "/other"}), "HTTP 307"),
        (lambda _: web.Response(text="<html>"), "did not answer with"),
        (lambda _: {"response": None}, "did not answer with"),
        (lambda _: {"response": "x" * 2_000_000}, "more than"),
        (never, "in time"),
    ],
)
async def test_a_bad_answer_is_a_fault_and_is_not_sent_again(serve, monkeypatch, reply, cause):
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    server = serve(reply)
    async with endpoint(chat_url(server.origin), None, None, 1 if reply is never else 30) as system:
        with pytest.raises(Fault, match=cause):
            await system.chat("hello")
    assert [(c.path, c.body, c.headers["Authorization"]) for c in server.calls] == [
        ("/chat", {"message": "hello"}, "Bearer secret")
    ]


async def test_a_reset_runs_on_a_loop_that_cannot_start_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(asyncio.get_running_loop(), "subprocess_shell", None)
    await run_command(f"touch {tmp_path}/done", 30, None)
    assert (tmp_path / "done").exists()
    with pytest.raises(Fault, match="did not end in time"):
        await run_command("exec sleep 60", 0.01, None)


async def test_a_reset_that_fails_is_a_fault(serve):
    async with endpoint(chat_url(serve().origin), None, partial(run_command, "exit 4", 30), 30) as system:
        with pytest.raises(Fault, match="status 4"):
            await system.reset()


@pytest.fixture
async def metered(tmp_path, serve):
    """An endpoint that asks the gateway once at the site `intent`, unless it is told "alone"."""
    models = serve(lambda call: chat(call.model))
    tables = "".join(
        f'[models.{name}]\nmodel = "openai:{name}"\nbase_url = "{models.url}"\n'
        "price = { input = 1.0, output = 2.0 }\n"
        for name in ("big", "small")
    )
    (tmp_path / "callsite.toml").write_text(f'reference = "big"\n{tables}')

    def reply(call):
        if call.body["message"] == "alone":
            return {"response": "Hello"}
        body = json.dumps({"model": "intent", "messages": [{"role": "user", "content": "hi"}]}).encode()
        request = urllib.request.Request(
            f"{gauge.address}/v1/chat/completions", body, {"Content-Type": "application/json"}
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
                return {"response": json.load(answer)["choices"][0]["message"]["content"]}
        except urllib.error.HTTPError:
            return {"response": "Sorry"}

    async with (
        meter(tmp_path / "callsite.toml", "127.0.0.1", 0, None, 30) as gauge,
        endpoint(chat_url(serve(reply).origin), gauge, None, 30) as system,
    ):
        system.models = models
        yield system


def routes(*chain):
    return Routes(default="big", routes={"intent": Route(model=chain[0], fallback=list(chain[1:]))})


async def test_the_routing_is_switched_and_the_calls_are_counted(metered):
    for name in ("small", "big", "small"):
        await metered.route(routes(name))
        assert await metered.chat("hello") == name
        (call,) = await metered.take_calls()
        assert (call.site, call.answer, call.fault, call.cost_usd) == (
            "intent",
            name,
            None,
            pytest.approx(120e-6),
        )


async def test_an_endpoint_that_goes_round_the_gateway_gets_no_result(metered):
    await metered.chat("alone")
    with pytest.raises(Fault, match="no routing was applied"):
        await metered.take_calls()


@pytest.mark.parametrize("chain", [["small"], ["small", "big"]])
@pytest.mark.parametrize(
    ("failure", "is_fault"),
    [(out_of_credit, True), (lambda: error(400, "too long", code="context_length_exceeded"), False)],
)
async def test_an_outage_is_a_fault_and_an_overflow_is_the_routings_own(metered, chain, failure, is_fault):
    metered.models.reply = lambda call: failure() if call.model == "small" else chat()
    await metered.route(routes(*chain))
    await metered.chat("hello")
    assert any(call.fault for call in await metered.take_calls()) is is_fault


async def test_the_wactorz_reset_deletes_the_runs_rules_and_keeps_the_users(serve):
    rules = {"theirs": "Water the plants", "crashed": "At 07:30, open the blind"}

    def wactorz(call):
        rules.pop(call.body["message"].removeprefix("/rules delete "), None)
        lines = ["Active pipeline rules:", *(f"* [{key}] — {task}" for key, task in rules.items())]
        return {"response": "\n".join(lines)}

    reset = WactorzReset(["At {soon}, open the blind"], "{soon}")
    async with endpoint(chat_url(serve(wactorz).origin), None, reset, 30) as system:
        await system.reset()
        rules["new"] = "Light the hall on motion"
        await system.reset()
    assert list(rules) == ["theirs"]


async def test_the_wactorz_reset_of_another_program_is_a_fault(serve):
    server = serve(lambda _: {"response": "Pardon?"})
    async with endpoint(chat_url(server.origin), None, WactorzReset([], "{soon}"), 30) as system:
        with pytest.raises(Fault, match="as Wactorz does"):
            await system.reset()


async def test_the_wactorz_reset_rejects_the_runs_pending_plans_and_stops_at_the_users(serve):
    message = "At {soon}, open the blind in the living room, and then start the coffee machine"
    plans = {"crashed": message.replace("{soon}", "07:31"), "theirs": "Water the plants"}

    def wactorz(call):
        plans.pop(call.body["message"].removeprefix("/plans reject "), None)
        listed = (f"  `{key}` (1 agent(s), 5s ago) — {task[:60]}" for key, task in plans.items())
        return {"response": "\n".join(["No pipeline rules.", *listed])}

    async with endpoint(
        chat_url(serve(wactorz).origin), None, WactorzReset([message], "{soon}"), 30
    ) as system:
        with pytest.raises(Fault, match="/plans approve theirs"):
            await system.reset()
        assert plans.pop("theirs")
        await system.reset()
    assert not plans
