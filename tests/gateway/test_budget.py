"""What the upstream bills ends within one call of the daily budget."""

import asyncio
import contextlib
import threading
from datetime import date, datetime, time, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web

from callsite.models.budget import Budget
from callsite.store.database import StoreError
from callsite.store.spend import SpendFile
from tests.gateway.served import at, copy_to, served_from, until, write_config
from tests.support.mock import chat, error

PRICE = {"input": 3, "output": 15}
CAP = {"daily_budget": 1}


class Billing:
    """An upstream that bills each call as it arrives, whatever becomes of it."""

    def __init__(self, output=4000, prompt=10, *, reports=True, seconds=0.01):
        self.output, self.prompt, self.reports, self.seconds = output, prompt, reports, seconds
        self.billed = 0.0

    @property
    def one_call(self):
        return (3 * self.prompt + 15 * self.output) / 1e6

    async def __call__(self, call):
        self.billed += self.one_call
        await asyncio.sleep(self.seconds)
        if self.reports:
            return chat(usage={"prompt_tokens": self.prompt, "completion_tokens": self.output})
        return chat("abc" * self.output, usage={})

    def is_at_the_cap(self):
        return abs(self.billed - 1) <= self.one_call


async def burst(*gateways, calls=40, **fields):
    asked = (served.ask(**fields) for _ in range(calls) for served in gateways)
    return {got.status for got in await asyncio.gather(*asked)}


@pytest.mark.parametrize("output", [4000, 30_000])
async def test_a_burst_of_long_answers_with_no_limit(gateway, serve, output):
    upstream = Billing(output)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    assert await burst(served) == {200, 429}
    assert upstream.is_at_the_cap()


async def test_long_answers_after_short_ones(gateway, serve):
    upstream = Billing(5, seconds=0)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    await burst(served, calls=20)
    upstream.output, upstream.seconds = 4000, 0.01
    await burst(served)
    assert upstream.is_at_the_cap()


async def test_a_burst_of_photos_with_short_answers(gateway, serve):
    upstream = Billing(5, prompt=20 * 1500)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    photo = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    await burst(served, prompt=[photo] * 20, max_tokens=5)
    assert upstream.is_at_the_cap()


async def test_a_burst_of_embeddings(gateway, serve):
    upstream = Billing(0, prompt=25_000)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    body = {"model": "m", "input": "word" * 25_000}
    await asyncio.gather(*(served.send("POST", "/v1/embeddings", json=body) for _ in range(30)))
    assert upstream.is_at_the_cap()


@pytest.mark.parametrize("asked", ["big", "acme-chat-9"])
async def test_a_model_with_no_price_counts_as_an_expensive_one(gateway, serve, caplog, asked):
    server = serve(Billing(4000))
    served = await gateway({"big": {"model": "openai:m", "base_url": server.url}}, gateway=CAP)
    assert await burst(served, model=asked) == {200, 429}
    assert sum(call.path.endswith("completions") for call in server.calls) == 10  # $25 a million
    assert caplog.text.count("has no known price") == 1


async def test_a_local_model_with_no_price_is_not_counted(gateway, serve):
    model = {"model": "openai:m", "base_url": serve(Billing(4000)).url, "local": True}
    served = await gateway({"big": model}, gateway=CAP)
    assert await burst(served) == {200}
    assert (await served.metrics())["spent_today_usd"] == 0


@pytest.mark.parametrize("asked", ["big", "acme-embed-2"])
async def test_embeddings_with_no_price_count(gateway, serve, asked):
    server = serve(Billing(0, prompt=10_000))
    served = await gateway({"big": at(server, price=PRICE)}, gateway={"daily_budget": 0.009})
    body = {"model": asked, "input": "word" * 7500}
    statuses = [(await served.send("POST", "/v1/embeddings", json=body)).status for _ in range(8)]
    assert statuses == [200] * 5 + [429] * 3  # 10,000 tokens each, at $0.20 a million


async def test_a_service_tier_with_no_price_counts_as_a_premium_one(gateway, serve):
    usage = {"prompt_tokens": 1000, "completion_tokens": 4000}
    server = serve(lambda call: {**chat(usage=usage), "service_tier": "priority"})
    served = await gateway({"big": at(server, price=PRICE)}, gateway=CAP)
    await served.ask()
    assert (await served.metrics())["spent_today_usd"] == pytest.approx(2.5 * 0.063)


async def test_a_large_budget_holds_no_call_back(gateway, serve):
    together = asyncio.Barrier(20)

    async def all_at_once(call):
        await together.wait()
        return chat()

    served = await gateway({"big": at(serve(all_at_once), price=PRICE)}, gateway={"daily_budget": 20})
    assert await asyncio.wait_for(burst(served, calls=20), 20) == {200}


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 4000}])
async def test_clients_that_hang_up(gateway, serve, limit):
    upstream = Billing(seconds=60)
    server = serve(upstream)
    served = await gateway({"big": at(server, price=PRICE)}, gateway=CAP)
    for sent in range(30):
        asking = asyncio.create_task(served.ask(**limit))
        await until(lambda: asking.done() or len(server.calls) > sent)  # noqa: B023
        asking.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await asking
    assert upstream.billed <= 1 + upstream.one_call
    assert served.state.router.budget.spent >= 1
    assert not limit or upstream.is_at_the_cap()


async def drop_the_connection():
    await asyncio.sleep(0.3)
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("failure", "is_billed"),
    [
        (lambda: error(504, "Gateway timeout"), True),
        (lambda: error(400, "Failed to call a function.", code="tool_use_failed"), True),
        (lambda: {"choices": [], "usage": {"prompt_tokens": 10}}, True),
        (drop_the_connection, True),
        (lambda: error(503, "Overloaded"), False),
        (lambda: error(400, "Bad request"), False),
        (lambda: web.Response(text="<html>Not an API</html>"), False),
    ],
)
async def test_a_failure_counts_if_the_model_may_have_run(gateway, serve, failure, is_billed):
    server = serve(lambda call: failure())
    served = await gateway({"big": at(server, price=PRICE, retries=0)}, gateway=CAP)
    assert (await served.ask(max_tokens=4000)).status != 200
    assert served.state.router.budget.spent == pytest.approx(0.06 * is_billed, abs=1e-3)


async def test_a_burst_that_asks_for_several_choices(gateway, serve):
    upstream = Billing(8 * 500)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    await burst(served, max_tokens=500, n=8)
    assert upstream.is_at_the_cap()


async def test_answers_that_run_past_their_limit(gateway, serve):
    upstream = Billing(4000)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    await served.ask(max_tokens=100)
    await burst(served, max_tokens=100)
    assert upstream.is_at_the_cap()


@pytest.mark.parametrize(
    "asked",
    [
        {"prompt": [{"type": "file", "file": {"file_id": "file-1"}}]},
        {"tools": [{"type": "file_search"}]},
        {"mcp_servers": [{"name": "shop"}]},
    ],
)
async def test_a_first_burst_with_input_that_cannot_be_measured(gateway, serve, asked):
    upstream = Billing(5, prompt=60_000)
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    await burst(served, max_tokens=5, **asked)
    assert upstream.is_at_the_cap()


@pytest.mark.parametrize(("text", "asked"), [("", {}), ("YES", {"reasoning_effort": "high"})])
async def test_a_reply_that_shows_neither_its_usage_nor_all_its_output(gateway, serve, text, asked):
    served = await gateway({"big": at(serve(lambda call: chat(text, usage={})), price=PRICE)}, gateway=CAP)
    await served.ask(**asked)
    assert served.state.router.budget.spent == pytest.approx(16_384 * 15e-6, abs=1e-3)


async def test_a_burst_of_text_completions(gateway, serve):
    upstream = Billing()
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    body = {"model": "m", "prompt": "Once"}
    await asyncio.gather(*(served.send("POST", "/v1/completions", json=body) for _ in range(30)))
    assert upstream.is_at_the_cap()
    assert sum(each.cost for each in served.records) == pytest.approx(upstream.billed)


async def test_with_no_cap_a_lost_call_also_counts_by_the_answers_so_far(gateway, serve):
    upstream = Billing(10, seconds=0)
    server = serve(upstream)
    served = await gateway({"big": at(server, price=PRICE)})
    await burst(served, calls=39)
    server.reply = lambda call: error(504, "Gateway timeout")
    await served.ask()
    assert served.state.router.budget.spent - upstream.billed == pytest.approx(419 * 15e-6, abs=1e-4)


async def test_checks_of_a_hung_model_hold_up_no_client(gateway, serve):
    hung = serve(Billing(seconds=60))
    models = {"big": at(serve(), price=PRICE), "small": at(hung, price=PRICE)}
    served = await gateway(models, gateway={"daily_budget": 0.9})
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    copies = [asyncio.create_task(copy_to(served.state, body, "small")) for _ in range(3)]
    await until(lambda: hung.calls and sum(each.done() for each in copies) == 2)
    assert (await asyncio.wait_for(served.ask(), 20)).status == 200
    for each in copies:
        each.cancel()
    await asyncio.wait(copies)
    assert "kept for clients" in (await copy_to(served.state, body, "small")).reply.error
    assert len(hung.calls) == 1


async def test_a_restart_with_an_upstream_that_reports_no_usage(tmp_path, serve):
    upstream = Billing(reports=False, prompt=5)
    write_config(tmp_path, {"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    for _ in range(3):
        async with served_from(tmp_path) as served:
            await burst(served, calls=10)
    assert upstream.is_at_the_cap()


async def test_two_gateways_on_one_folder_share_the_cap(gateway, serve, monkeypatch):
    monkeypatch.setattr("callsite.models.budget.SHARE_S", 0.01)
    upstream = Billing()
    models = {"big": at(serve(upstream), price=PRICE)}
    both = [await gateway(models, gateway=CAP) for _ in range(2)]
    assert await burst(*both, calls=25) == {200, 429}
    assert upstream.is_at_the_cap()


async def test_what_a_killed_gateway_held_counts_as_spent(gateway, serve, tmp_path, monkeypatch):
    with contextlib.closing(SpendFile(tmp_path)) as killed:
        killed.exchange(date.today(), 0.25, 0.75)
        killed.exchange(date(2020, 1, 1), 5.0, 0.0)
    server = serve()
    served = await gateway({"big": at(server, price=PRICE)}, gateway=CAP)
    asking = asyncio.create_task(served.ask())
    monkeypatch.setattr("callsite.store.spend.DEAD_AFTER_S", 0.0)
    assert ((await asking).status, server.calls, served.state.router.budget.spent) == (429, [], 1.0)


async def test_the_budget_starts_afresh_at_local_midnight(gateway, serve, monkeypatch):
    midnight = datetime.combine(date.today() + timedelta(1), time()).timestamp()
    clock = SimpleNamespace(time=lambda: midnight - 1)
    monkeypatch.setattr("callsite.core.days.time", clock)
    upstream = Billing()
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    assert await burst(served, calls=20) == {200, 429}
    clock.time, upstream.billed = lambda: midnight, 0.0
    assert await burst(served, calls=20) == {200, 429}
    assert upstream.is_at_the_cap()


async def test_a_broken_spend_file_stops_no_call_and_lifts_no_cap(gateway, serve, tmp_path, caplog):
    (tmp_path / ".callsite").mkdir()
    (tmp_path / ".callsite/spend.db").write_text("not a database" * 20)
    upstream = Billing()
    served = await gateway({"big": at(serve(upstream), price=PRICE)}, gateway=CAP)
    assert await burst(served, calls=20) == {200, 429}
    assert (upstream.is_at_the_cap(), caplog.text.count("spend.db")) == (True, 1)


async def test_a_slow_spend_store_holds_up_no_free_call(gateway, serve, monkeypatch):
    served = await gateway({"free": at(serve()), "big": at(serve(), price=PRICE)}, gateway=CAP)
    stuck, freed, returned = threading.Event(), threading.Event(), []

    def exchange(*_):
        stuck.set()
        returned.append(freed.wait(5))
        return 0.0, 0.0, 0.0

    monkeypatch.setattr(served.state.shared.spend, "exchange", exchange)
    await until(stuck.is_set)
    assert ((await served.ask()).status, returned) == (200, [])
    freed.set()


async def test_workers_that_start_in_an_outage_divide_the_cap_and_count_earlier_spend_once():
    class Store:
        others = None

        def exchange(self, day, spent, held):
            if self.others is None:
                raise StoreError("It is down.")
            return self.others

    budget, store = Budget(10.0, daily=True), Store()
    budget.resume(2.0)
    await budget.share_with(store, 3)
    assert budget.cap - budget.spent == 2.0
    store.others = 3.0, 0.0, 3.0
    await budget.share()
    assert budget.spent == 3.0
