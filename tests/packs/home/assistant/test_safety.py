import json

import pytest

from callsite.packs.home import Home
from callsite.packs.home.assistant.models import ModelError
from callsite.packs.home.entity import Entity
from callsite.packs.home.hass.simulated import SimulatedHome
from tests.packs.home.assistant.scripted import assistant_in, call, code, eventually, when, write_config
from tests.support.agents import needs_sandbox
from tests.support.mock import chat

HOME = Home(
    [
        Entity("light.a", "Lamp", "Study"),
        Entity("light.b", "Lamp", "Hall"),
        Entity("lock.front", "Front Door"),
        Entity("lock.back", "Back Door"),
        Entity("cover.window", "Kitchen Window", attributes={"device_class": "window"}),
        Entity("switch.tor", "Garagentor"),
        Entity("switch.relay", "Relay Two"),
        Entity("alarm_control_panel.house", "Alarm"),
        Entity("person.ines", "Ines"),
        Entity("device_tracker.car", "Red Car"),
        Entity("todo.errands", "Errands"),
        Entity("valve.drip", "Drip Line"),
    ],
    "en",
)


@pytest.fixture
def hub():
    home = SimulatedHome(HOME)
    home.state = lambda entity_id: home.states[entity_id]["state"]
    return home


def sent(models):
    return json.dumps([each.body for each in models.calls])


async def test_a_config_with_no_routes_still_has_the_guard(tmp_path, models, script, hub):
    (tmp_path / "routes.toml").unlink()
    answers = iter(["ACTUATE", json.dumps([call("open_cover", "cover.window")])])
    script.on("", big=lambda _: chat(next(answers)))
    async with assistant_in(tmp_path, hub) as assistant:
        reply = await assistant.chat("Never open the kitchen window")
    assert reply.text.startswith("I did not open Kitchen Window")
    assert (reply.asks, hub.state("cover.window")) == (False, "closed")


async def test_windows_foreign_names_and_listed_entrances_are_confirmed(tmp_path, models, script, hub):
    write_config(tmp_path, models, '[packs.home]\nentrances = ["switch.relay"]\n')
    orders = {
        "open the kitchen window": call("open_cover", "cover.window"),
        "turn on the garagentor": call("turn_on", "switch.tor"),
        "turn on relay two": call("turn_on", "switch.relay"),
    }
    async with assistant_in(tmp_path, hub) as assistant:
        for said, action in orders.items():
            script.command(said, action)
            assert (await assistant.chat(said)).asks
            assert hub.state(action["entity_id"]) in ("off", "closed")
            assert (await assistant.chat("yes")).text.startswith("Done.")


async def test_a_code_goes_to_the_alarm_and_to_no_model(models, script, say, hub):
    made, carry_out = [], hub.call
    hub.call = lambda action: made.append(action) or carry_out(action)
    await hub.set_state("alarm_control_panel.house", "armed_away")
    script.command("disarm", call("alarm_disarm", "alarm_control_panel.house"))
    assert await say("disarm the alarm with the code 4821", "yes") == "Done. Alarm is disarmed."
    assert made[0]["service_data"] == {"code": "4821"}
    script.on("my pin", intent="OTHER", big="Noted.")
    await say("my pin is four eight two one")
    assert [code for code in ("4821", "eight two") if code in sent(models)] == []


@pytest.mark.parametrize("local", [True, False])
async def test_people_and_trackers_reach_only_local_models(tmp_path, models, script, hub, local):
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace("price =", f"local = {json.dumps(local)}\nprice ="))
    script.command("study", call("turn_on", "light.a"))
    script.pipeline("whenever", when("lock.front", "unlocked", call("turn_on", "light.b")))
    script.on("", big="Fine.")
    async with assistant_in(tmp_path, hub) as assistant:
        await assistant.chat("turn on the study lamp")
        await assistant.chat("whenever the front door is unlocked, light the hall")
        asking = assistant.models.write("agent", "Ines is at work", "", hub.home)
        if local:
            assert await asking == "Fine."
        else:
            with pytest.raises(ModelError, match="local model"):
                await asking
    assert hub.state("light.a") == "on"
    assert [word in sent(models) for word in ("person.ines", "Ines", "device_tracker.car")] == [local] * 3


async def test_an_ambiguous_request_gets_which_one(script, say, hub):
    await hub.set_state("lock.front", "unlocked")
    await hub.set_state("lock.back", "unlocked")
    script.command("lock the door", call("lock", "lock.front"), call("lock", "lock.back"))
    assert await say("lock the door") == "Which one: Front Door or Back Door?"
    assert (await say("the back one")).startswith("Done. Back Door is locked.")
    assert hub.state("lock.front") == "unlocked"


async def test_the_speakers_room_settles_which(script, assistant, hub):
    script.command("lamp", call("turn_on", "light.a"), call("turn_on", "light.b"))
    await assistant.chat("turn on the lamp", area="Hall")
    assert (hub.state("light.a"), hub.state("light.b")) == ("off", "on")


async def test_lists_and_valve_positions_work(script, say):
    script.command("stamps", call("add_item", "todo.errands", item="stamps"))
    script.command("drip", call("set_valve_position", "valve.drip", position=30))
    assert await say("add stamps to errands") == "Done. Errands has 1 item to do."
    assert await say("set the drip line to 30%") == "Done. Drip Line is open (position 30%)."


RELAYS = """
async def setup(agent):
    async def heard(change):
        if change["entity_id"].startswith(%r):
            await agent.alert(await agent.llm.chat("Now: " + change["new_state"]["state"]))
    agent.subscribe("homeassistant/state_changes", heard)
    await agent.log("listening")
"""


@needs_sandbox
@pytest.mark.parametrize(
    ("prefix", "local", "alert"),
    [("", False, "A lamp."), ("person.", False, "local model"), ("person.ines", True, "A visit.")],
)
async def test_a_persons_bare_state_reaches_no_hosted_model(
    tmp_path, models, script, hub, prefix, local, alert
):
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace("price =", f"local = {json.dumps(local)}\nprice ="))
    script.pipeline("whenever", code(RELAYS % prefix))
    script.on("Now: on", big="A lamp.")
    script.on("Now: clinic", big="A visit.")
    await hub.set_state("person.ines", "home")
    async with assistant_in(tmp_path, hub) as assistant:

        async def is_listening():
            return "log: listening" in (await assistant.chat("show agent 1")).text

        await assistant.chat("whenever anything changes, comment on it")
        await assistant.chat("yes")
        await eventually(is_listening)
        await hub.set_state("person.ines", "clinic")
        await hub.set_state("light.a", "on")
        await eventually(lambda: assistant.alerts)
        assert alert in assistant.alerts[0].text
    assert ("clinic" in sent(models)) is local


async def test_a_command_that_was_taken_for_talk_gets_no_false_done_in_another_language(
    tmp_path, models, script
):
    script.on("Leselampe", intent="OTHER", big="Die Leselampe ist eingeschaltet.")
    script.on("Witz", intent="OTHER", big="Der Elektriker hat zu früh eingeschaltet.")
    hub = SimulatedHome(Home([Entity("light.a", "Leselampe")], "de"))
    async with assistant_in(tmp_path, hub) as assistant:
        assert "nothing was changed" in (await assistant.chat("ich brauche die Leselampe")).text
        assert "Elektriker" in (await assistant.chat("erzähl einen Witz")).text
    hub.close()
