"""Entities that Assist lists though they are hidden."""

import asyncio
import json
import urllib.error
import urllib.request

import pytest

from callsite.cases.reader import read_cases
from callsite.core.chat import Request
from callsite.extension import Case, Reply
from callsite.extension.traffic import recorded_calls
from callsite.packs.home.assist.hidden import withholding
from callsite.packs.home.assist.inventory import Inventory
from callsite.packs.home.hass.registry import read_registry
from tests.support.assist import TOOLS, call, messages, written
from tests.support.hass import TOKEN
from tests.support.mock import chat
from tests.support.projects import callsite, wait_until
from tests.support.traffic import run, send, serving, tracking

LISTS = {
    "type": "function",
    "function": {
        "name": "todo__get_items",
        "parameters": {"properties": {"todo_list": {"enum": ["Gifts", "Shopping"]}}},
    },
}


@pytest.fixture
def home(registries):
    registries.put("switch.plug_7", "Kettle", "Kitchen", hidden=True)
    registries.put("light.a", "Kitchen Lights", "Kitchen")
    registries.put("light.b", "Ceiling Lamp", "Study", hidden=True)
    registries.put("light.c", "Ceiling Lamp", "Hall")
    registries.put("media_player.a", "Radio")
    registries.put("media_player.b", "Radio", hidden=True, exposed=False)
    registries.put("script.movie_night", "Movie Night", hidden=True)
    registries.put("todo.a", "Gifts", hidden=True)
    return registries


@pytest.fixture
def hiding(home):
    case = Case(messages=messages("Hello"), tools=[*TOOLS, LISTS])
    return withholding(case, Inventory(read_registry(home.url, TOKEN)), "No.")


def test_the_prompt_the_tools_and_their_results_lose_only_what_is_hidden(hiding):
    radio = "- names: Radio\n  domain: media_player\n"
    live = f"Now:\n- names: Kettle\n  domain: switch\n  state: 'a\n\n    b'\n{radio}"
    targets = [{"name": "Kettle", "id": "switch.plug_7"}, {"name": "Radio", "id": "media_player.a"}]
    results = [{"role": "tool", "content": json.dumps({"data": each})} for each in (live, targets)]
    sent = hiding.hidden_request(Request(messages=[*messages("Hello"), *results], tools=hiding.tools))
    assert [json.loads(each["content"])["data"] for each in sent.messages[2:]] == [
        f"Now:\n{radio}",
        targets[1:],
    ]
    text = str([sent.messages[0], sent.tools])
    assert [word for word in ("Kettle", "Study", "movie_night", "Gifts") if word in text] == []
    assert all(word in text for word in ("Kitchen Lights", "Hall", "Radio", "Shopping", "HassTurnOn"))


@pytest.mark.parametrize(
    ("made", "delivered"),
    [
        (call("TurnOn", name="Kettle"), []),
        (call("TurnOn", name="switch.plug_7"), []),
        (call("TurnOn", domain=["switch"]), []),
        (call("movie_night"), []),
        (call("todo__get_items", todo_list="Gifts"), []),
        (call("intent__Custom", name="kettle"), []),
        (call("TurnOn", name="Radio"), [{"name": "Radio"}]),
        (
            call("TurnOn", area="Kitchen", domain=["light", "switch"]),
            [{"area": "Kitchen", "domain": ["light"], "name": "Kitchen Lights"}],
        ),
        (
            call("TurnOn", name="Ceiling Lamp"),
            [{"name": "Ceiling Lamp", "area": "Hall", "domain": ["light"]}],
        ),
    ],
)
def test_no_call_reaches_a_hidden_entity(hiding, made, delivered):
    reply = hiding.restored(Reply(tool_calls=[made]))
    assert ([each.parsed() for each in reply.tool_calls], reply.text) == (
        delivered,
        "" if delivered else "No.",
    )


def ask(url, text):
    body = json.dumps({"model": "assist", "messages": messages(text), "tools": TOOLS, "stream": True})
    with urllib.request.urlopen(f"{url.removesuffix('/v1')}/api/chat", body.encode()) as reply:
        parts = [json.loads(line)["message"] for line in reply]
    return [each["function"]["arguments"] for part in parts for each in part.get("tool_calls", ())]


def configure(folder, model, address):
    config = (
        f'[models.m]\nmodel = "openai:m"\nbase_url = "{model.url}"\n[packs.assist]\naddress = "{address}"\n'
    )
    (folder / "callsite.toml").write_text(config)


@pytest.mark.parametrize("routed", [True, False])
def test_the_gateway_follows_what_is_hidden(home, serve, tmp_path, routed):
    model = serve(lambda _: chat(None, "tool_calls", tool_calls=written(call("TurnOn", name="Radio"))))
    configure(tmp_path, model, home.url)
    if routed:
        (tmp_path / "routes.toml").write_text('[routes.assist]\nmodel = "m"\n')
    with serving(tmp_path, "--record") as url:
        assert ask(url, "Music") == [{"name": "Radio"}]
        home.put("media_player.a", "Radio", hidden=True)
        wait_until(lambda: not ask(url, "Music"))
        wait_until(lambda: len(list(recorded_calls(tmp_path))) == len(model.calls))
    assert "Radio" not in str(model.calls[-1].body)
    seen = str([[each.body for each in model.calls], list(recorded_calls(tmp_path))])
    assert [word for word in ("Kettle", "movie_night") if word in seen] == []


def test_no_model_is_asked_until_the_registry_is_read(home, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("HA_TOKEN", "another")
    configure(tmp_path, model := serve(), home.url)
    with serving(tmp_path) as url, pytest.raises(urllib.error.HTTPError) as caught:
        ask(url, "Music")
    with caught.value as reply:
        assert (reply.status, "the token was refused" in reply.read().decode()) == (503, True)
    assert model.calls == []


async def test_cases_lose_what_was_hidden_after_they_were_recorded_or_made(home, serve, tmp_path):
    async with tracking(tmp_path) as traffic:
        for said, target in [
            ("Kettle on", {"name": "Kettle"}),
            ("All on in the kitchen", {"area": "Kitchen", "domain": ["light", "switch"]}),
            ("Hall lamp on", {"area": "Hall"}),
        ]:
            made = {"role": "assistant", "tool_calls": written(call("TurnOn", **target))}
            result = {"role": "tool", "tool_call_id": "call_1", "content": "{}"}
            send(traffic, [*messages(said), made, result], "Done.", body={"tools": TOOLS})
    file = tmp_path / "cases" / "assist.jsonl"
    assert 'set "address"' in run(tmp_path, "cases", "from-assist").stdout
    assert "Kettle" in file.read_text()
    before = file.read_text()

    for stored in (before, ""):
        file.write_text(stored)
        await asyncio.to_thread(run, tmp_path, "cases", "from-assist", home.url)
        text = file.read_text().casefold()
        assert [word for word in ("kettle", "plug_7", "study", "movie_night") if word in text] == []
        assert {case.text: case.expected for case in read_cases(file) if case.group == "traffic"} == {
            "All on in the kitchen": [{"entity_id": "light.kitchen_lights", "state": "on"}],
            "Hall lamp on": [{"entity_id": "light.ceiling_lamp", "state": "on"}],
        }


def test_a_run_sends_nothing_that_was_hidden_after_its_cases_were_made(home, serve, tmp_path):
    configure(tmp_path, model := serve(), home.url)
    with (tmp_path / "callsite.toml").open("a") as config:
        config.write('[sites.assist]\ncases = "cases.jsonl"\n')
    case = {"messages": messages("Radio and kitchen lights off"), "tools": TOOLS, "expected": []}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    assert callsite(tmp_path, "run").returncode == 0
    sent = str([each.body for each in model.calls])
    assert [word in sent for word in ("Radio", "Kettle", "movie_night")] == [True, False, False]
