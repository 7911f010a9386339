import asyncio

import pytest

from callsite.packs.home.agents.bus import LocalBus
from callsite.packs.home.agents.supervisor import RealClock
from callsite.packs.home.agents.world import STATE_CHANGES
from callsite.packs.home.assistant.topics import PipelineBus, named_topics
from callsite.sandbox.child import why_no_sandbox
from tests.packs.home.assistant.scripted import (
    acts_on,
    assistant_in,
    call,
    code,
    counting,
    eventually,
    schedule,
    when,
)
from tests.support.mock import error

DOOR, PORCH = "binary_sensor.patio_door", "light.porch"
TOGGLE = call("toggle", PORCH)
sandboxed = pytest.mark.skipif(why_no_sandbox() is not None, reason="there is no sandbox here")


async def states(hub, entity_id, *values):
    for value in values:
        await hub.set_state(entity_id, value)
        await asyncio.sleep(0.01)


async def test_a_pipeline_runs_from_its_yes_until_it_is_stopped(script, say, hub):
    script.pipeline("when", {**when(DOOR, "on", TOGGLE), "description": "Waters the plants"})
    offer = await say("when the patio door opens, toggle the porch light")
    assert "- when Patio Door changes to open, toggle Porch Light\n" in offer
    await states(hub, DOOR, "on", "off")
    assert "running as agent 1" in await say("yes")
    await states(hub, DOOR, "on", "off")
    assert "(running)" in await say("What agents are running?")
    assert (await say("stop the porch light pipeline")).startswith("Stopped agent 1")
    await states(hub, DOOR, "on")
    assert hub.moved.count(PORCH) == 1


async def test_only_real_changes_of_state_reach_an_agent(script, say, hub):
    script.pipeline("when", when(DOOR, "on", TOGGLE))
    await states(hub, DOOR, "on")
    await say("when the patio door opens", "yes")
    await hub.set_state(DOOR, "on", {"battery": 3})
    await states(hub, DOOR, "unavailable", "unknown", "on")
    assert PORCH not in hub.moved
    await states(hub, DOOR, "off", "unavailable", "on")
    assert hub.moved.count(PORCH) == 1


@pytest.mark.parametrize(
    ("plan", "told"),
    [
        ([], "seems to lack a device"),
        ("Done!", "cannot be used"),
        ([when("binary_sensor.cat_flap", "on", TOGGLE)], "no binary_sensor.cat_flap"),
        ([when(DOOR, "on", call("turn_on", "light.attic"))], "no light.attic"),
        ([acts_on(STATE_CHANGES, TOGGLE)], "every change in the home"),
        ([acts_on("never/sent", TOGGLE)], "where nothing is sent"),
        ([schedule("t", type="daily", at="7:00")], "sets nothing off"),
        ([schedule("t", type="once", at="2020-01-01T07:00"), acts_on("t", TOGGLE)], "has passed"),
    ],
)
async def test_a_plan_that_cannot_work_is_not_offered(script, assistant, plan, told):
    script.on("", intent="PIPELINE", planner=plan)
    reply = await assistant.chat("when something happens")
    assert told in reply.text
    assert not reply.asks


async def test_the_planner_is_told_the_date_only_where_it_matters(script, say, models):
    script.pipeline("")
    await say("turn on the porch light tomorrow at 7", "turn on the porch light at 7 every day")
    assert ["It is now" in call.prompt for call in models.calls if call.model == "planner"] == [True, False]


@sandboxed
async def test_codegen_rewrites_code_that_crashes_and_a_count_survives_a_restart(
    tmp_path, models, script, hub
):
    script.pipeline("3 times", code("async def setup(agent): agent.listen()"), acts_on("plan/go", TOGGLE))
    script.on("plan/go", codegen=counting(STATE_CHANGES, 3, 'p["new_state"]["state"] == "on"'))

    async def shows(text):
        return text in (await assistant.chat("show agent 1")).text.partition("Lately")[2]

    async with assistant_in(tmp_path, hub) as assistant:
        offer = await assistant.chat("if the patio door opens 3 times in a minute, toggle the porch light")
        assert [call.site for call in offer.calls] == ["intent", "planner", "codegen"]
        assert DOOR in models.prompts[-1]
        await assistant.chat("yes")
        await eventually(lambda: shows("listening"))
        await states(hub, DOOR, "on", "off", "on", "off")
        await eventually(lambda: shows("seen 2"))
    async with assistant_in(tmp_path, hub) as assistant:
        await eventually(lambda: shows("listening"))
        assert hub.state(PORCH) == "off"
        await states(hub, DOOR, "on")
        await eventually(lambda: hub.state(PORCH) == "on")
        await assistant.reset()
    async with assistant_in(tmp_path, hub) as assistant:
        assert assistant.agents.count == 0


ASKS = """
async def setup(agent):
    await agent.alert(await agent.llm.chat("first"))
    try:
        await agent.llm.chat("second")
    except Exception:
        pass
"""


@sandboxed
async def test_agent_llm_works_or_fails_loudly(script, assistant, say):
    script.pipeline("", code(ASKS))
    script.on("first", big="An answer")
    script.on("second", big=lambda _: error(401, "Bad key"))
    with assistant.models.recording() as calls:
        await say("every so often, ask the model", "yes")
        await eventually(lambda: len(assistant.alerts) == 2)
    assert assistant.alerts[0].text == "An answer"
    assert "agent.llm.chat failed" in await say("list alerts")
    assert "1 fault" in await say("list agents")
    assert [(call.model, call.outcome) for call in calls if call.site == "agent"] == [
        ("big", "answered"),
        ("big", "unavailable"),
    ]


async def test_code_is_refused_where_there_is_no_sandbox(script, say, monkeypatch):
    monkeypatch.setattr("callsite.packs.home.assistant.planning.why_no_sandbox", lambda: "Install one")
    script.pipeline("", code(ASKS))
    assert "there is no sandbox to run it in. Install one." in await say("every so often, ask the model")


def test_a_topic_is_named_only_if_the_user_wrote_it_and_the_plan_uses_it():
    request = "Over 40 km/h on weather/now, or on topic alarms, publish to sensors/+/x. See homeassistant/#"
    plan = '["weather/now", "alarms", "sensors/a/x", "zigbee2mqtt/door/set", "homeassistant/state_changes"]'
    assert named_topics(request, plan) == ["weather/now", "alarms", "sensors/+/x"]


async def test_a_pipeline_reaches_only_the_topics_that_were_named(hub):
    clock = RealClock(hub.zone)
    shared, outside, inside, neighbour = LocalBus(clock), [], [], []
    bus = PipelineBus(shared, LocalBus(clock), ["cam/drive", "homeassistant/light/x/config"], clock)
    shared.subscribe("#", outside.append)
    bus.subscribe("#", inside.append)
    PipelineBus(shared, LocalBus(clock), [], clock).subscribe("#", neighbour.append)
    for topic in ("cam/drive", "zigbee2mqtt/door/set", "homeassistant/light/x/config"):
        bus.publish(topic, topic)
    await asyncio.sleep(0.01)
    assert (outside, len(inside), neighbour) == (["cam/drive"], 3, [])
    shared.publish("cam/garden", "private")
    shared.publish(STATE_CHANGES, "forged")
    await asyncio.sleep(0.01)
    assert len(inside) == 3
