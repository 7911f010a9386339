"""A slow model is a failed model, unless it is loading, thinking or working through its queue."""

import asyncio
import json

import anthropic
import openai
import pytest
from aiohttp import web
from google import genai

from tests.gateway.served import at, until
from tests.support.mock import chat, error

HOSTED = {"price": {"input": 1, "output": 1}}


class Route:
    """The route small, big, on a clock that moves only when it is told to."""

    def __init__(self):
        self.now, self.seconds, self.due = 1000.0, 0, []

    async def reply(self, call):
        if call.prompt == "bad":
            return error(400, "No")
        self.due.append(due := self.now + self.seconds)
        while self.now < due:
            await asyncio.sleep(0.002)
        return chat()

    @property
    def small(self):
        return self.served.state.router.table.endpoints["small"]

    async def advance(self, seconds):
        self.now += seconds
        for _ in range(3):  # A check of the deadlines, and what it sets off.
            await asyncio.sleep(0.002)

    async def start(self, calls):
        sent = len(self.due)
        asking = [asyncio.create_task(self.served.ask(site="a")) for _ in range(calls)]
        await until(lambda: len(self.due) - sent + sum(each.done() for each in asking) >= calls)
        return asking

    async def answerers(self, calls=1, patience=200):
        """Of calls that are made together. None for a client that gave up."""
        asking, replica = await self.start(calls), self.small.replicas[0]
        for seconds in (0.9 * min(patience, self.seconds), 0.1 * min(patience, self.seconds) + 1e-6):
            if replica.claims:
                await self.advance(seconds)
        if self.seconds > patience and replica.claims:
            for each in asking:
                each.cancel()
            await until(lambda: not self.served.state.deadlines)
            return [None] * calls
        return [got.model for got in await asyncio.gather(*asking)]

    async def answers_at_once(self):
        self.seconds = 0
        assert await self.answerers(10) == ["small"] * 10


@pytest.fixture
def routed(gateway, serve, monkeypatch):
    async def start(workers=1, **settings):
        route = Route()
        monkeypatch.setattr("callsite.models.deadlines.CHECK_S", 0.001)
        for module in ("deadlines", "breaker"):
            monkeypatch.setattr(f"callsite.models.{module}.monotonic", lambda: route.now)
        route.server = serve(route.reply)
        models = {"big": at(serve()), "small": at(route.server, **settings)}
        route.served = await gateway(models, {"a": ["small", "big"]}, workers=workers)
        return route

    return start


@pytest.mark.parametrize(("together", "lost"), [(1, 3), (5, 5)])
async def test_a_hung_model_loses_only_the_first_clients_that_give_up(routed, together, lost):
    route, answers = await routed(**HOSTED), []
    route.seconds = 1e6
    while len(answers) < 30:
        answers += await route.answerers(together, patience=2)
        route.now += 5  # So that some are probes.
    assert answers == [None] * lost + ["big"] * (30 - lost)
    assert (await route.served.send("GET", "/health")).json["models_failing"] == 1


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "gemini"])
async def test_an_sdk_that_states_its_timeout_loses_not_even_the_first_call(routed, sdk):
    route = await routed(**HOSTED)
    route.seconds, url, said = 1e6, route.served.url, [{"role": "user", "content": "Hi"}]
    if sdk == "gemini":
        options = genai.types.HttpOptions(base_url=url, timeout=40_000)
        client = genai.Client(api_key="any", http_options=options).aio
        call = client.models.generate_content(model="a", contents="Hi")
    elif sdk == "openai":
        client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="any", timeout=40)
        call = client.chat.completions.create(model="a", messages=said)
    else:
        client = anthropic.AsyncAnthropic(base_url=url, api_key="any", timeout=40)
        call = client.messages.create(model="a", messages=said, max_tokens=9)
    asking = asyncio.create_task(call)
    await until(lambda: route.due)
    await route.advance(29)
    assert route.small.replicas[0].claims == 1
    await route.advance(2)
    await asking
    await (client.aclose() if sdk == "gemini" else client.close())
    assert (route.served.records[-1].model, route.served.records[-1].cause) == ("big", "timeout")


async def test_a_model_that_hangs_after_fast_answers_loses_no_call_and_recovers(routed):
    route = await routed(**HOSTED)
    await route.answers_at_once()
    route.seconds = 1e6
    assert (await route.answerers(3, patience=2), route.small.failing) == (["big"] * 3, True)
    route.now, route.seconds = route.now + 2, 0
    assert (await route.answerers(), route.small.failing) == (["small"], False)


async def test_a_model_that_thinks_for_long_keeps_its_calls(routed):
    route = await routed(**HOSTED)
    for seconds in (90, 20, 180):
        route.seconds = seconds
        assert await route.answerers(4) == ["small"] * 4


async def test_a_rare_long_answer_gets_more_time_after_one_miss(routed):
    route = await routed(**HOSTED)
    for answerer in ("big", "small"):
        await route.answers_at_once()
        route.seconds = 5
        assert await route.answerers() == [answerer]


async def test_a_local_model_may_load_again_after_a_pause(routed):
    route = await routed()
    await route.answers_at_once()
    route.now, route.seconds = route.now + 300, 100
    assert await route.answerers() == ["small"]


async def test_a_local_model_gets_loaded_though_every_client_gives_up(routed):
    route = await routed()
    route.seconds = 60
    assert await route.answerers(3, patience=2) == [None] * 3
    await until(lambda: len(route.due) == 4)
    await route.advance(60)
    await until(lambda: not route.small.failing)
    await route.answers_at_once()


async def test_a_queue_that_moves_is_waited_for(routed):
    route, asking = await routed(**HOSTED), []
    await route.answers_at_once()
    for seconds in range(1, 9):
        route.seconds = seconds
        asking += await route.start(1)
    for each in asking:
        await route.advance(1)
        assert (await each).model == "small"
        await route.advance(0)


async def test_a_client_that_leaves_at_once_or_sends_a_bad_request_counts_for_nothing(routed):
    route = await routed(**HOSTED)
    route.seconds = 60
    assert await route.answerers(4, patience=0.2) == [None] * 4
    await asyncio.gather(*(route.served.ask(prompt="bad", site="a") for _ in range(4)))
    assert not route.small.failing


def event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


WORDS = {
    "openai": lambda text: event({"choices": [{"index": 0, "delta": {"content": text}}]}),
    "gemini": lambda text: event({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}),
    "ollama": lambda text: json.dumps({"message": {"role": "assistant", "content": text}}).encode() + b"\n",
}


def stalling(first, keep_alive):
    async def events():
        yield first
        while True:
            await asyncio.sleep(0.02)
            yield keep_alive

    return lambda call: web.Response(body=events(), content_type="text/event-stream")


@pytest.mark.parametrize(("silence", "failing"), [(2, True), (0.5, False)])
async def test_clients_that_give_up_on_a_stream_count_only_if_it_has_stalled(routed, silence, failing):
    route = await routed(**HOSTED)
    route.server.reply = stalling(WORDS["openai"]("Hi"), b": still here\n\n")
    for _ in range(3):
        async with route.served.open(site="a", stream=True) as response:
            await response.content.readany()
            await route.advance(0)
            await route.advance(silence)
        await until(lambda: not route.served.state.deadlines)
    assert route.small.failing is failing


async def test_each_of_several_workers_loses_only_one_client_to_a_hung_model(routed):
    route = await routed(workers=4, **HOSTED)
    route.seconds = 1e6
    assert [await route.answerers(patience=2) for _ in range(2)] == [[None], ["big"]]


@pytest.mark.parametrize(
    ("wire", "keep_alive"),
    [
        ("openai", b": still here\n\n"),
        ("openai", event({"type": "ping", "choices": []})),
        ("gemini", event({"usageMetadata": {"promptTokenCount": 5}})),
        *((wire, words("")) for wire, words in WORDS.items()),
    ],
)
async def test_keep_alives_do_not_outlive_the_timeout(gateway, serve, wire, keep_alive):
    served = await gateway({"big": at(serve(stalling(WORDS[wire]("Hi"), keep_alive)), wire, timeout=0.3)})
    got = await asyncio.wait_for(served.ask(stream=True), 20)
    assert got.events[-1]["error"]["code"] == "upstream_timeout"
