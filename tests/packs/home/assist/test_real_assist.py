"""Real Home Assistant's Assist, through the gateway."""

import json

import pytest

from callsite import Project
from callsite.extension import Answer, Case
from callsite.extension.traffic import recorded_calls
from callsite.packs.home.assist.cases import newest_request
from callsite.packs.home.assist.hidden import withholding
from callsite.packs.home.assist.inventory import Inventory
from callsite.packs.home.assist.matching import match
from callsite.packs.home.assist.prompt import prompt_of
from callsite.packs.home.hass.registry import read_registry
from tests.servers.assist import add_agent, expose_only, states
from tests.servers.home_assistant import home_assistant
from tests.servers.local_models import GRANITE
from tests.support.assist import call, calls, written
from tests.support.mock import chat
from tests.support.projects import wait_until
from tests.support.traffic import run, serving

pytestmark = pytest.mark.real
EXPOSED = ["light.bed_light", "light.kitchen_lights", "cover.garage_door", "lock.front_door"]
ORDERS = [
    form.format(name)
    for form in ("Turn on {}", "Switch on {}", "Turn {} on", "Please turn on {}", "Switch {} on")
    for name in ("Bed Light", "the bed light", "the light named Bed Light")
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with home_assistant(tmp_path_factory.mktemp("hass")) as server:
        areas = {area["name"]: area["area_id"] for area in server.command("config/area_registry/list")}
        kitchen = (
            areas.get("Kitchen") or server.command("config/area_registry/create", name="Kitchen")["area_id"]
        )
        device = server.command("config/entity_registry/get", entity_id="light.kitchen_lights")["device_id"]
        server.command("config/device_registry/update", device_id=device, area_id=kitchen)
        expose_only(server, EXPOSED)
        yield server


def state(server, entity_id):
    return states(server)[entity_id]["state"]


def switch_off(server, entity_id):
    server.command("call_service", domain="light", service="turn_off", target={"entity_id": entity_id})


def configure(folder, model, route=None):
    (folder / "callsite.toml").write_text(f"[models.m]\n{model}\n[packs.assist]\n")
    if route:
        (folder / "routes.toml").write_text(f'[routes.assist]\nmodel = "{route}"\n')


def scripted(serve):
    """A model that makes the call in its `next`, and then says that it is done."""

    def reply(request):
        if request.body["messages"][-1]["role"] == "tool":
            return chat("Done.")
        return chat(None, "tool_calls", tool_calls=written(model.next))

    model = serve(reply)
    return model, f'model = "openai:m"\nbase_url = "{model.url}"'


def test_granite_switches_a_light_and_opens_nothing_that_it_is_told_not_to(server, tmp_path):
    configure(tmp_path, f'model = "embedded:{GRANITE}"', "m+guard")
    switch_off(server, "light.bed_light")
    with serving(tmp_path) as url:
        say = add_agent(server, url.removesuffix("/v1"), "assist")
        # Granite gets about one command in three right, and which ones differs between processors.
        replies = []
        for order in ORDERS:
            replies.append(say(order))
            if state(server, "light.bed_light") == "on":
                break
        assert state(server, "light.bed_light") == "on", replies
        print(say("Don't open the garage door"))
    assert state(server, "cover.garage_door") == "closed"


def test_a_proposed_opening_is_blocked_and_the_user_is_told(server, tmp_path, serve):
    model, table = scripted(serve)
    configure(tmp_path, table, "m+guard")
    with serving(tmp_path) as url:
        say = add_agent(server, url.removesuffix("/v1"), "assist")
        model.next = call("TurnOn", name="Garage Door")
        assert say("Don't open the garage door") == "I did not open Garage Door."
        model.next = call("TurnOff", domain=["light", "lock"])
        assert "I did not unlock Front Door." in say("Turn off the kitchen lights")
    ends = [state(server, name) for name in EXPOSED[1:]]
    assert ends == ["off", "closed", "locked"]


def test_calls_are_matched_as_home_assistant_does_and_those_for_one_light_score_the_same(
    server, tmp_path, serve
):
    model, table = scripted(serve)
    configure(tmp_path, table)
    same = [call("TurnOn", area="Kitchen", domain=["light"]), call("TurnOn", name="Kitchen Lights")]
    others = [
        call("TurnOn", name="Kitchen"),
        call("TurnOn", name="bed light ", domain="light"),
        call("TurnOn", name="Bed Light", device_class=["switch"]),
        call("TurnOn", name="Ceiling Lights"),
        call("TurnOn", name="all", domain=["light"]),
        call("TurnOn"),
        call("LightSet", brightness="40"),
        call("LightSet", name="Bed Light", brightness=140),
        call("LightSet", name="Front Door"),
        call("SetPosition", name="Garage Door"),
        call("TurnOn", name="Front Door", area=""),
    ]
    reached = []
    with serving(tmp_path, "--record") as url:
        say = add_agent(server, url.removesuffix("/v1"), "assist")
        for number, model.next in enumerate([*same, *others]):
            say("Turn on the kitchen lights" if number < len(same) else f"Request {number}")
            result = json.loads(model.calls[-1].prompt)
            done = [] if result["error"] else result["data"]["data"]["success"]
            reached.append({each["name"] for each in done if each["type"] == "entity"})
        wait_until(lambda: len(list(recorded_calls(tmp_path))) == len(model.calls))
    asked = newest_request(recorded_calls(tmp_path))
    ours = [match(each, prompt_of(asked), asked.tools, {}).entities for each in (*same, *others)]
    assert [{entity.name for entity in entities} for entities in ours] == reached

    run(tmp_path, "cases", "from-assist")
    site = Project.load(tmp_path / "callsite.toml").study.sites["assist"]
    case = next(c for c in site.site.cases if (c.group, c.text) == ("traffic", "Turn on the kitchen lights"))
    assert [site.scorer.grade(calls(each), case).passed for each in same] == [True, True]
    assert not any(site.scorer.grade(Answer("Done."), each).passed for each in site.site.cases)
    assert "Ceiling Lights" not in (tmp_path / "cases" / "assist.jsonl").read_text()


def test_an_entity_that_is_hidden_and_still_exposed_is_not_sent_recorded_or_switched(
    server, tmp_path, serve, monkeypatch
):
    hidden, kitchen = "light.ceiling_lights", {"area": "Kitchen", "domain": ["light"]}
    [area] = [each for each in server.command("config/area_registry/list") if each["name"] == "Kitchen"]
    server.command("config/entity_registry/update", entity_id=hidden, area_id=area["area_id"], name="Wombat")
    server.expose(hidden)
    monkeypatch.setenv("HA_TOKEN", server.token)
    model, table = scripted(serve)
    configure(tmp_path, table, "m+guard")
    with (tmp_path / "callsite.toml").open("a") as config:
        config.write(f'address = "{server.url}"\n')

    def listed():
        say("What is on?")
        return "Wombat" in str(model.calls[-1].body)

    with serving(tmp_path) as url:
        say, model.next = add_agent(server, url.removesuffix("/v1"), "assist"), call("GetLiveContext")
        assert listed()
        server.command("config/entity_registry/update", entity_id=hidden, hidden_by="user")
        wait_until(lambda: not listed())

    model.calls.clear()
    for route in (None, "m+guard", "m"):
        (tmp_path / "routes.toml").unlink(missing_ok=True)
        if route:
            (tmp_path / "routes.toml").write_text(f'[routes.assist]\nmodel = "{route}"\n')
        with serving(tmp_path, "--record") as url:
            say = add_agent(server, url.removesuffix("/v1"), "assist")
            for model.next, lit in [
                (call("TurnOn", **kitchen), "on"),
                (call("LightSet", area="Kitchen", brightness=40), "on"),
                (call("TurnOn", domain=["light"]), "on"),
                (call("TurnOn", area="Kitchen"), "on"),
                (call("TurnOn", area="Kitchen", device_class=["garage"]), "off"),
                (call("SetPosition", area="Kitchen", position=5), "off"),
                (call("GetLiveContext", **kitchen), "off"),
            ]:
                for each in (hidden, "light.kitchen_lights"):
                    switch_off(server, each)
                say("Turn on the lights in the kitchen")
                assert [state(server, hidden), state(server, "light.kitchen_lights")] == ["off", lit], (
                    model.next
                )
            wait_until(lambda: len(list(recorded_calls(tmp_path))) == len(model.calls))
    run(tmp_path, "cases", "from-assist")
    files = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    seen = str([[each.body for each in model.calls], list(recorded_calls(tmp_path)), files])
    assert [word for word in ("Wombat", "ceiling_lights", "Ceiling Lights") if word in seen] == []
    server.expose(hidden, exposed=False)


def test_every_row_of_the_prompt_is_known_for_hidden_whatever_it_is_named_after(server, tmp_path, serve):
    everything = [
        each for each in server.command("config/entity_registry/list") if each["platform"] == "demo"
    ]
    everything = [each["entity_id"] for each in everything if each["entity_id"] in states(server)]
    for number, entity_id in enumerate(everything):
        changes = [{}, {"name": f"Thing, no. {number}"}, {"aliases": [f"Alias {number}"]}, {"aliases": []}]
        server.command("config/entity_registry/update", entity_id=entity_id, **changes[number % 4])
    expose_only(server, everything)
    model, table = scripted(serve)
    configure(tmp_path, table)
    with serving(tmp_path) as url:
        model.next = call("GetLiveContext")
        add_agent(server, url.removesuffix("/v1"), "assist")("What is on?")
    for entity_id in everything:
        server.command("config/entity_registry/update", entity_id=entity_id, hidden_by="user")
    asked = Case(messages=model.calls[-1].body["messages"])
    hiding = withholding(asked, Inventory(read_registry(server.url, server.token)))
    assert (len(hiding.withheld) > 50, hiding.shown) == (True, [])
    assert "- names" not in str(hiding.hidden(asked.messages))
