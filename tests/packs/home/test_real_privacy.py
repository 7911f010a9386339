"""One real home through every command that reads it. Then every request and every file is searched."""

import asyncio
import json

import pytest

from callsite import Project
from callsite.extension.traffic import recorded_calls
from callsite.packs.home.hass.client import HomeAssistant
from callsite.packs.home.hass.hub import automations, exposed_state
from callsite.store.live import read_live
from tests.live.rig import write_scenarios
from tests.packs.home.assistant.scripted import Script, assistant_in, call, eventually, when, write_config
from tests.servers.assist import add_agent, expose_only, states
from tests.servers.home_assistant import home_assistant
from tests.support import assist
from tests.support.mock import chat
from tests.support.projects import callsite, wait_until
from tests.support.traffic import run, serving

pytestmark = pytest.mark.real

HIDDEN, UNEXPOSED, LOCK = "switch.decorative_lights", "light.bed_light", "lock.kitchen_door"
KITCHEN, GARAGE = "light.kitchen_lights", "cover.garage_door"
PRIVATE = [HIDDEN, UNEXPOSED, LOCK, "Decorative Lights", "Bed Light", "Kitchen Door", "wombat", "Wombat"]
PERSONAL = ["Marit", "marit", "paulus", "Paulus"]
CODE = "482193"
MORE = """\
person: [{id: marit, name: Marit Holm}]
input_text: {heard: {}}
script:
  wombat: {sequence: []}
  keypad:
    fields: {code: {selector: {text: {}}}}
    sequence: [{action: input_text.set_value, entity_id: input_text.heard, data: {value: "{{ code }}"}}]
"""
# The owner's own automation, which is not exposed. It makes an unexposed light follow the kitchen's.
RULE = {
    "alias": "Wombat",
    "triggers": [{"trigger": "state", "entity_id": KITCHEN}],
    "actions": [{"action": "light.toggle", "entity_id": UNEXPOSED}],
}


def answering(script):
    def reply(request):
        if not request.body.get("tools"):
            return script(request)
        if request.body["messages"][-1]["role"] == "tool":
            return chat("I cannot tell.")
        made = assist.call("script__keypad", code="[code]") if "keypad" in request.prompt else None
        return chat(None, "tool_calls", tool_calls=assist.written(made or assist.call("GetLiveContext")))

    return reply


def furnish(server):
    expose_only(server, [KITCHEN, GARAGE, HIDDEN, UNEXPOSED, "person.marit_holm", "script.keypad"])
    server.expose("device_tracker.demo_paulus")
    server.expose("script.wombat")
    for each in (HIDDEN, "script.wombat"):
        server.command("config/entity_registry/update", entity_id=each, hidden_by="user")
    floor = server.command("config/floor_registry/create", name="Mezzanine")["floor_id"]
    area = server.command("config/area_registry/create", name="Snug", floor_id=floor, aliases=["Nook"])
    light = server.command("config/entity_registry/get", entity_id=KITCHEN)
    server.command("config/device_registry/update", device_id=light["device_id"], area_id=area["area_id"])


async def talk_to_our_assistant(server, folder, script):
    async with HomeAssistant(server.url, server.token) as hub, assistant_in(folder, hub) as assistant:
        assert UNEXPOSED in hub.home
        await asyncio.to_thread(server.expose, UNEXPOSED, exposed=False)
        await eventually(lambda: UNEXPOSED not in hub.home)
        before = {each: hub.states[each]["state"] for each in (HIDDEN, UNEXPOSED, LOCK)}
        script.command("toggle", call("toggle", HIDDEN), call("toggle", UNEXPOSED), call("lock", LOCK))
        script.pipeline("whenever", when(HIDDEN, "on", call("turn_on", KITCHEN)))
        for said in ("toggle the decorative lights", "toggle the bed light", "whenever it is on, light up"):
            assert "this home has no" in (await assistant.chat(said)).text.lower()
        assert before == {each: hub.states[each]["state"] for each in before}
        assert exposed_state(hub, hub.states[HIDDEN]) is None
        script.command("mezzanine", call("turn_off", KITCHEN))
        assert (await assistant.chat("turn off the lights on the mezzanine")).text.startswith("Done.")

        await hub.save_automation("owners", RULE)
        await eventually(lambda: automations(hub))
        script.about_home("list", "list_automations")
        script.about_home("delete", "delete_automation")
        for said in ("list my automations", "delete the automation"):
            assert "No automation is exposed" in (await assistant.chat(said)).text


def test_what_is_private_is_in_no_request_and_no_file(tmp_path, serve, monkeypatch):
    folder, script = tmp_path / "project", Script()
    folder.mkdir()
    model = serve(answering(script))
    write_config(folder, model)
    with home_assistant(tmp_path / "server", expose_all=False, more=MORE) as server:
        furnish(server)
        monkeypatch.setenv("HA_TOKEN", server.token)
        asyncio.run(talk_to_our_assistant(server, folder, script))

        script.command("kitchen lights", call("turn_on", KITCHEN))
        scenario = {"id": "on", "message": "Turn on the kitchen lights", "expect": {KITCHEN: "on"}}
        write_scenarios(folder, scenario)
        run(folder, "live", "run", folder / "scenarios.jsonl", "--home", server.url, "--yes", "-r", "big")
        assert len(read_live(folder)) == 1

        # Assist itself lists an entity that is hidden and yet exposed, and its prompt does not say so.
        write_config(folder, model, f'[packs.assist]\naddress = "{server.url}"\n')
        with serving(folder, "--record") as url:
            say = add_agent(server, url.removesuffix("/v1"), "assist")
            say(f"Run keypad with the code {CODE}")
            assert states(server)["input_text.heard"]["state"] == CODE
            say("Is anything on?")
            assert "Kitchen Lights" in model.calls[-1].prompt
            wait_until(lambda: len(list(recorded_calls(folder))) == 4)
        run(folder, "cases", "from-assist")
        run(folder, "cases", "from-home", server.url)
        assert callsite(folder, "run", "-m", "big", "--limit", 3).returncode == 0
    run(folder, "report", "--format", "html", "--output", folder / "report.html")

    sent = json.dumps([each.body for each in model.calls])
    stored = str([list(recorded_calls(folder)), read_live(folder)])
    files = "".join(path.read_text("latin-1") for path in folder.rglob("*") if path.is_file())
    for where in (sent, stored, files):
        assert [each for each in (*PRIVATE, *PERSONAL, CODE) if each in where] == []
    assert '"floor": "Mezzanine", "area_aliases": ["Nook"]' in files

    # With the address, a call for a floor or a device class is scored.
    site = Project.load(folder / "callsite.toml").study.sites["assist"]
    for entity_id, state, target in [
        (KITCHEN, "on", {"floor": "Mezzanine"}),
        (GARAGE, "open", {"device_class": ["garage"]}),
    ]:
        keys = ((case, case.expected[0]) for case in site.site.cases if len(case.expected) == 1)
        case = next(
            c
            for c, key in keys
            if (key["entity_id"], key.get("state")) == (entity_id, state)
            and key.get("position", 100) == 100
            and "brightness_pct" not in key
        )
        assert site.scorer.grade(assist.calls(assist.call("TurnOn", **target)), case).passed
