import asyncio

from callsite.packs.home.hass.hub import automations
from tests.packs.home.assistant.scripted import acts_on, call, eventually, schedule, when

DOOR, PORCH = "binary_sensor.patio_door", "light.porch"
ON = call("turn_on", PORCH)
OWN = {
    "alias": "Porch at night",
    "description": "Mine",
    "triggers": [{"trigger": "state", "entity_id": DOOR, "to": "on"}],
    "actions": [{"action": "light.turn_on", "target": {"entity_id": PORCH}}],
    "mode": "restart",
}


async def test_an_automation_is_created_on_a_yes_and_then_runs(script, say, hub):
    dark = [{"entity_id": "sun.sun", "value": "below_horizon"}]
    script.about_home("create", "create_automation", when(DOOR, "on", ON, conditions=dark))
    script.about_home("list", "list_automations")
    offer = await say("create an automation called Welcome that lights the porch")
    assert "when Patio Door changes to open, if Sun is below horizon, turn on Porch Light" in offer
    assert not automations(hub)
    assert await say("yes") == 'Done. The automation "Welcome" is created.'
    assert await say("list my automations") == "1 automation:\n- Welcome (on)"
    for entity_id, state in [(DOOR, "on"), (DOOR, "off"), ("sun.sun", "below_horizon")]:
        await hub.set_state(entity_id, state)
    await asyncio.sleep(0.03)
    assert hub.state(PORCH) == "off"
    await hub.set_state(DOOR, "on")
    await eventually(lambda: hub.state(PORCH) == "on")


async def test_what_no_automation_can_hold_is_offered_as_a_pipeline(script, say):
    script.about_home("", "create_automation", schedule("t", type="interval", seconds=7), acts_on("t", ON))
    assert "a pipeline that will:\n- every 7 seconds, turn on Porch" in await say("create an automation")


async def test_an_edit_shows_both_versions_and_keeps_the_rest(script, say, hub):
    await hub.save_automation("1", OWN)
    script.about_home("", "edit_automation", schedule("t", type="daily", at="21:00"), acts_on("t", ON))
    offer = await say("make the porch automation run at nine instead")
    assert "from: when Patio Door changes to open, turn on Porch Light\n- to: every day at 21:00," in offer
    await say("yes")
    changed = {"id": "1", "conditions": [], "triggers": [{"trigger": "time", "at": "21:00:00"}]}
    assert await hub.automation("1") == OWN | changed


async def test_an_automation_that_would_lose_something_is_only_renamed_or_switched(script, say, hub):
    own = OWN | {"triggers": [{**OWN["triggers"][0], "for": {"minutes": 5}}]}
    await hub.save_automation("1", own)
    script.about_home("", "edit_automation", when(DOOR, "off", ON))
    assert "would lose" in await say("change the porch automation")
    await say('rename the "Porch at night" automation to "Welcome home"', "yes")
    assert await hub.automation("1") == own | {"id": "1", "alias": "Welcome home"}
    script.command("turn off", call("turn_off", PORCH))
    assert (
        await say("turn off the welcome automation", "yes") == 'Done. The automation "Welcome home" is off.'
    )


async def test_an_edit_is_not_done_while_only_the_old_version_is_loaded(script, say, hub, monkeypatch):
    async def saved_but_not_reloaded(key, config):
        pass

    await hub.save_automation("1", OWN)
    script.about_home("", "edit_automation")
    assert "already" in await say('rename the porch automation to "Porch at night"')
    monkeypatch.setattr(hub, "save_automation", saved_but_not_reloaded)
    assert "has not loaded it" in await say('rename the porch automation to "Welcome"', "yes")


async def test_deleting_needs_one_clear_match_that_has_not_changed(script, say, hub):
    await hub.save_automation("1", OWN)
    await hub.save_automation("2", OWN | {"alias": "Porch at dawn"})
    script.about_home("", "delete_automation")
    assert "That could be" in await say("delete the porch automation")
    assert "can't tell which" in await say("delete the pond automation")
    await say("delete the dawn automation")
    await hub.save_automation("2", OWN | {"alias": "Porch at dawn", "mode": "queued"})
    assert "left it alone" in await say("yes")
    assert await say("delete the dawn automation", "yes") == 'Done. "Porch at dawn" is deleted.'
    assert [each.id for each in automations(hub)] == ["1"]


async def test_an_automation_with_a_code_is_not_rewritten_without_it(script, say, hub):
    arm = {"action": "alarm_control_panel.alarm_arm_away", "entity_id": "alarm_control_panel.house"}
    trigger = {"trigger": "time", "at": "23:00:00"}
    config = {"alias": "Night", "triggers": [trigger], "actions": [arm | {"data": {"code": "1234"}}]}
    await hub.save_automation("night", config)
    script.about_home("", "edit_automation")
    assert "features that I would lose" in await say("change the Night automation to 22:00")
