import asyncio
import json
import logging
import random
import tomllib

import pytest

from callsite.config.gateway import GatewaySection
from callsite.config.load import load_config
from callsite.config.routes import load_routes
from callsite.core.errors import CallsiteError
from callsite.store.database import StoreError
from callsite.study.study import Study
from callsite.traffic.deployment import Deployment
from tests.gateway.served import at, write_config
from tests.gateway.upstreams import says
from tests.support.manual import example
from tests.support.mock import chat, error
from tests.support.traffic import run
from tests.traffic.audits.rig import BIG, PRICES, SMALL, Models, always, ask, gateway_in, plan, status

EVERY_CALL = {"audit": {"share": 1.0}}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]


def faults(folder):
    deployment = Deployment(Study([], [], None, folder), load_config(folder / "callsite.toml"))
    return list(deployment.faults(load_routes(folder / "routes.toml")))


def sites(folder):
    return json.loads(run(folder, "sites", "--format", "json").stdout)


async def test_a_route_that_goes_wrong_is_withdrawn_until_it_is_proven_again(tmp_path, serve, caplog):
    caplog.set_level(logging.INFO, "callsite")
    Models(serve, big=always("YES"), small=lambda n: "YES" if n < 40 else "NO").configure(tmp_path)
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        answered = await ask(served, range(150))
        health, metrics = (await served.send("GET", "/health")).json, await served.metrics()
        last = await served.ask(site="a", prompt="question 1")
    moved = answered.count("small")
    assert 40 < moved < 150
    assert answered[moved:] == ["big"] * (150 - moved)
    assert last.headers["X-Callsite-Fallback"] == "withdrawn"
    (why,) = health["routes_withdrawn"]
    assert "loses more than 2 points" in why
    assert (health["routes_ok"], metrics["routes_ok"], metrics['route_followed{site="a"}']) == (False, 0, 0)
    assert metrics['route_withdrawn{site="a",reason="site_limit"}'] == 1
    (fault,) = faults(tmp_path)
    for said in (caplog.text, fault, sites(tmp_path)["sites"][0]["route_withdrawn"]):
        assert why in said

    plan(tmp_path, fallback=[])  # The same evidence.
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1]) == ["big"]
        run(tmp_path, "audits", "undo", 1)
        await served.state.audits.sync()
        assert await ask(served, [1]) == ["small"]
    assert "small was withdrawn (undone)" in " ".join(run(tmp_path, "audits").stdout.split())
    for number, problem in ((1, "already been undone"), (2, "no change 2")):
        with pytest.raises(CallsiteError, match=problem):
            run(tmp_path, "audits", "undo", number)


async def test_evidence_adds_up_across_restarts_and_fresh_cases_bring_the_route_back(tmp_path, serve):
    Models(serve, big=always("YES"), small=always("NO")).configure(tmp_path, gateway=EVERY_CALL)
    plan(tmp_path)
    for expected in ("small", "big"):
        async with gateway_in(tmp_path) as served:
            assert (await ask(served, range(9)))[-1] == expected
    plan(tmp_path, fingerprint="2")
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1]) == ["small"]
    assert (faults(tmp_path), status(tmp_path)["changes"][0]["applies"]) == ([], False)


@pytest.mark.parametrize("signal", ["==", ">="])
async def test_a_planned_cascade_is_audited_and_withdrawn(tmp_path, serve, signal):
    def reply(call):
        """Each cheap model misses a fifth of the calls. From 100 on, they miss all, and are sure."""
        n = int(call.prompt.split()[-1])
        hard = n < 100 and n % 5 == {"small": 0, "tiny": 1}.get(call.model)
        text = ("YES", "NO")[(n + (hard or (n >= 100 and call.model != "big"))) % 2]
        body = chat(text)
        if call.body.get("logprobs"):
            body["choices"][0]["logprobs"] = {"content": [{"token": text, "logprob": -3.0 if hard else 0.0}]}
        return says(text)(call) if call.body.get("stream") else body

    server, names = serve(reply), ("big", "small", "tiny")[: 3 if signal == "==" else 2]
    models = {
        n: at(server, model=f"openai:{n}", price={"input": PRICES[n], "output": PRICES[n]}) for n in names
    }
    models["small"]["params"] = {"logprobs": signal == ">="}
    write_config(tmp_path, models, gateway=EVERY_CALL)
    async with gateway_in(tmp_path, record=True) as served:
        await ask(served, range(20), model="big")
    for command in ("cases from-traffic", "run", "plan --no-require-proof --max-loss 1"):
        await asyncio.to_thread(run, tmp_path, *command.split())
    assert signal in (route := load_routes(tmp_path / "routes.toml").routes["a"].model)

    async with gateway_in(tmp_path) as served:
        assert (await ask(served, range(10), model="big")).count("big") == (4 if signal == "==" else 2)
        (audit,) = status(tmp_path)["audits"]
        assert (audit["calls"], audit["loss"]) == (10, 0)
        await ask(served, range(100, 120), model="big", stream=True)
        last = await served.ask(site="a", prompt="question 120", model="big")
        spent = (await served.metrics())["spent_today_usd"]
    assert (last.text, last.headers["X-Callsite-Fallback"]) == ("YES", "withdrawn")
    assert [(each["model"], each["reason"]) for each in status(tmp_path)["changes"]] == [
        (route, "site_limit")
    ]
    assert sites(tmp_path)["saved_usd"] == pytest.approx(51 * BIG - spent)


def refund(words):
    return lambda n, wrong=0: f"{words} {n + 10 + wrong} dollars, and it arrives this week."


def fields(reasoning):
    return lambda n, wrong=0: json.dumps({"reasoning": f"{reasoning} {random.random()}", "amount": n + wrong})


def tool(n, wrong=0):
    return [("refund", {"amount": n + wrong})]


@pytest.mark.parametrize(
    ("big", "small", "asked"),
    [
        (fields("It is owed"), fields("They want it"), {}),
        (tool, tool, {"tools": TOOLS, "stream": True}),
        (refund("We have refunded"), refund("You get back"), {}),
    ],
    ids=["JSON", "tools", "free text"],
)
async def test_each_kind_of_answer_is_audited_with_no_cases(tmp_path, serve, big, small, asked):
    models = Models(serve, big=big, small=lambda n: small(n, wrong=n >= 3))
    models.configure(
        tmp_path, gateway=EVERY_CALL, sites={"a": {"cases": "absent.jsonl", "scorer": "recorded"}}
    )
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        await ask(served, range(3), model="big", **asked)
        (audit,) = status(tmp_path)["audits"]
        assert (audit["calls"], audit["loss"]) == (3, 0)
        assert (await ask(served, range(3, 18), model="big", **asked))[-1] == "big"


@pytest.mark.parametrize("wire", ["openai", "anthropic", "ollama", "responses", "gemini"])
async def test_a_streamed_call_is_audited_in_each_protocol(tmp_path, serve, wire):
    models = Models(serve, big=always("YES"), small=always("YES"))
    models.configure(tmp_path, "openai" if wire == "responses" else wire, gateway=EVERY_CALL)
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        if wire == "gemini":
            body, path = {"contents": [{"parts": [{"text": "question 1"}]}]}, "big:streamGenerateContent"
            await served.send(
                "POST", f"/v1beta/models/{path}?alt=sse", json=body, headers={"X-Callsite": "a"}
            )
        else:
            await ask(served, [1], wire=wire, model="big", stream=True)
    (audit,) = status(tmp_path)["audits"]
    assert (audit["calls"], audit["loss"]) == (1, 0)


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
async def test_the_reference_and_its_judging_use_the_clients_key(tmp_path, serve, wire):
    models = Models(serve, big=refund("We have refunded"), small=refund("You get back"))
    models.configure(tmp_path, wire, gateway=EVERY_CALL)
    plan(tmp_path)
    key = {"openai": {"Authorization": "Bearer sk-theirs"}, "anthropic": {"x-api-key": "sk-theirs"}}[wire]
    async with gateway_in(tmp_path) as served:
        await ask(served, [1], wire=wire, model="big", headers=key | {"Idempotency-Key": "1"})
    assert len(models.calls_to("big")) == 4
    for call in models.calls_to("big"):
        assert all(call.headers[name] == value for name, value in key.items())
        assert "Idempotency-Key" not in call.headers
    assert status(tmp_path)["audits"][0]["calls"] == 1
    assert b"sk-theirs" not in b"".join(each.read_bytes() for each in (tmp_path / ".callsite").iterdir())


@pytest.mark.parametrize(
    ("planned", "config", "asked"),
    [
        ({"limits": {"local_only": True}, "fallback": []}, EVERY_CALL, {}),
        ({"limits": {"pin": {"a": "small"}}}, EVERY_CALL, {}),
        ({"settings": "defaults"}, EVERY_CALL, {}),
        ({}, {"audit": {"share": 0.0}}, {}),
        ({}, EVERY_CALL | {"daily_budget": SMALL / 2}, {}),
        ({}, EVERY_CALL, {"tools": [{"type": "mcp", "server_label": "shop"}]}),
    ],
    ids=["local only", "pinned", "written cases", "turned off", "over budget", "a hosted tool"],
)
async def test_nothing_goes_to_the_reference(tmp_path, serve, planned, config, asked):
    models = Models(serve, big=always("YES"), small=always("NO"))
    models.configure(tmp_path, gateway=config)
    plan(tmp_path, **planned)
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1], **asked) == ["small"]
    assert models.calls_to("big") == []


async def test_a_reference_that_is_down_withdraws_nothing_and_is_reported(tmp_path, serve, caplog):
    models = Models(serve, big=always("YES"), small=always("NO"))
    models.configure(tmp_path, gateway=EVERY_CALL)
    config, down = tmp_path / "callsite.toml", serve(lambda call: error(401, "Bad key"))
    config.write_text(config.read_text().replace(models.server.url, down.url, 1))
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        assert set(await ask(served, range(15))) == {"small"}
    assert caplog.text.count("could not be compared") == 1
    assert "15 audits could not be scored" in run(tmp_path, "audits").stdout


async def test_routes_that_each_keep_their_limit_are_held_to_the_overall_one(tmp_path, serve):
    Models(serve, big=always("YES"), small=["YES", "NO"].__getitem__).configure(tmp_path, gateway=EVERY_CALL)
    plan(tmp_path, dict.fromkeys("abcdefgh", 0.125), limits={"max_loss": 10.0, "margin": 90.0})
    async with gateway_in(tmp_path) as served:
        for _ in range(6):
            for site, numbers in {"a": [1, 1, 0, 1], "b": [1, 0], "c": [1, 1, 0]}.items():
                await ask(served, numbers, site)
    (change,) = status(tmp_path)["changes"]
    assert (change["site"], change["reason"]) == ("a", "overall_limit")


async def test_a_route_is_withdrawn_while_the_store_fails_and_that_is_saved_later(
    tmp_path, serve, monkeypatch
):
    def full(*_):
        raise StoreError("The disk is full.")

    Models(serve, big=always("YES"), small=always("NO")).configure(tmp_path, gateway=EVERY_CALL)
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        with monkeypatch.context() as patch:
            patch.setattr(served.state.shared.audits, "update", full)
            assert (await ask(served, range(16)))[-1] == "big"
        await served.state.audits.sync()
    assert status(tmp_path)["audits"][0]["status"] == "withdrawn"


async def test_sites_shows_what_was_saved_net_of_audits(tmp_path, serve):
    models = Models(serve, big=always("YES"), small=always("YES"))
    models.configure(tmp_path, gateway={"audit": {"share": 0.3}})
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        await ask(served, range(20))
        spent = (await served.metrics())["spent_today_usd"]
    audits, (site,) = len(models.calls_to("big")), sites(tmp_path)["sites"]
    assert spent == pytest.approx(20 * SMALL + audits * BIG)
    assert (site["calls"], site["moved_calls"], audits > 0) == (20, 20, True)
    assert site["saved_usd"] == sites(tmp_path)["saved_usd"] == pytest.approx(20 * BIG - spent)
    assert "Saved so far, net of audits" in run(tmp_path, "sites").stdout


async def test_savings_outlast_a_long_outage_of_the_store(tmp_path, serve, monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    Models(serve, big=always("YES"), small=always("YES")).configure(tmp_path, gateway={"audit": {"share": 0}})
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        with monkeypatch.context() as patch:
            patch.setattr("callsite.traffic.audits.state._MOST_UNSAVED", 1)
            patch.setattr(served.state.shared.audits, "update", full)
            for number in range(3):
                await ask(served, [number])
                await served.state.audits.sync()
    assert sites(tmp_path)["sites"][0]["moved_calls"] == 3


async def test_one_audit_that_times_out_leaves_the_saving_known(tmp_path, serve):
    async def big(call):
        await asyncio.sleep(60 if call.prompt == "question 0" else 0)
        return says("YES")(call)

    slow = at(serve(big), price={"input": 10, "output": 10}, timeout=0.5)
    write_config(tmp_path, {"big": slow, "small": at(serve(says("YES")))}, gateway=EVERY_CALL)
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        await ask(served, range(2))
    # Two calls moved, and one audit asked twice, which cancel out. The lost call counts at its estimate.
    assert sites(tmp_path)["saved_usd"] == pytest.approx(-16_384 * PRICES["big"] / 1e6, rel=0.01)


async def test_a_cheap_call_that_times_out_is_taken_off_the_saving(tmp_path, serve):
    async def small(call):
        await asyncio.sleep(60 if call.prompt == "question 1" else 0)
        return says("YES")(call)

    slow = at(serve(small), price={"input": 1, "output": 1}, timeout=0.5)
    big = at(serve(says("YES")), price={"input": 10, "output": 10})
    write_config(tmp_path, {"big": big, "small": slow}, gateway={"audit": {"share": 0}})
    plan(tmp_path)
    async with gateway_in(tmp_path) as served:
        assert await ask(served, range(2)) == ["small", "big"]
        spent = (await served.metrics())["spent_today_usd"]
    assert spent > SMALL + BIG
    assert sites(tmp_path)["saved_usd"] == pytest.approx(2 * BIG - spent)


async def test_calls_that_a_gateway_cannot_route_are_no_evidence_for_the_route(tmp_path, serve):
    Models(serve, big=always("YES")).configure(tmp_path, gateway=EVERY_CALL)
    plan(tmp_path)
    routes = tmp_path / "routes.toml"
    routes.write_text(routes.read_text().replace("share = 1.0", "served = false"))
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1]) == ["big"]
    assert status(tmp_path)["audits"][0]["calls"] == 0


async def test_sampling_an_odd_request_does_not_fail_it(tmp_path, serve):
    Models(serve, big=always("YES"), small=always("YES")).configure(tmp_path, gateway=EVERY_CALL)
    plan(tmp_path, fallback=[])
    async with gateway_in(tmp_path) as served:
        assert (await served.ask(site="a", prompt="question 1", tools=5)).status == 200


def test_the_manual_gives_the_defaults():
    tables = tomllib.loads(example("audits.md", "[gateway.audit]"))
    assert GatewaySection.model_validate(tables["gateway"]).model_dump() == GatewaySection().model_dump()
