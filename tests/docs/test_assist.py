"""The guide in docs/assist.md runs from end to end, with mock models and requests in Assist's shape."""

import json
import urllib.request

from callsite import Project
from callsite.extension.traffic import recorded_calls
from tests.support.assist import TOOLS, call, messages, write_dataset, written
from tests.support.hass import registries  # noqa: F401
from tests.support.manual import example, shell
from tests.support.mock import chat, error
from tests.support.projects import finish, start, wait_until

KEY = "choose-a-long-secret"


def ask(url, conversation):
    body = {"model": "assist", "messages": conversation, "tools": TOOLS, "stream": True}
    request = urllib.request.Request(
        f"{url}/api/chat", json.dumps(body).encode(), {"Authorization": f"Bearer {KEY}"}
    )
    with urllib.request.urlopen(request) as reply:
        parts = [json.loads(line)["message"] for line in reply]
        made = [each for part in parts for each in part.get("tool_calls", ())]
        return "".join(part["content"] for part in parts), made, reply.headers["X-Callsite-Model"]


def eager(request):
    """It switches on whatever the sentence names."""
    if request.body["messages"][-1]["role"] == "tool":
        return chat("Done.")
    name = "Garage Door" if "garage" in request.prompt else "Kettle"
    return chat(None, "tool_calls", tool_calls=written(call("TurnOn", name=name)))


def test_the_guide_leads_from_a_recorded_request_to_a_guarded_route(tmp_path, serve, registries):  # noqa: F811
    big, small = serve(eager), serve(eager)
    models = {
        "http://homeassistant.local:8123": registries.url,
        "ollama:qwen3:8b": "openai:big",
        "http://localhost:11434": big.url,
        '"embedded:ibm-granite/granite-4.0-350m"': f'"openai:small"\nbase_url = "{small.url}"',
    }
    (tmp_path / "callsite.toml").write_text(example("assist.md", "[packs.assist]", models))
    *_, export, command = example(
        "assist.md", "callsite serve", {"0.0.0.0": "127.0.0.1 --port 0"}
    ).splitlines()
    gateway = start(tmp_path, *command.split()[1:], **dict([export.split()[1].split("=")]))
    try:
        url, asked = gateway.stdout.readline().split()[-1], messages("Put the kettle on")
        _, made, _ = ask(url, asked)
        ask(url, [*asked, {"role": "assistant", "tool_calls": made}, {"role": "tool", "content": "{}"}])
        wait_until(lambda: len(list(recorded_calls(tmp_path))) == 2)

        shell(tmp_path, example("assist.md", "callsite report"))
        site = Project.load(tmp_path / "callsite.toml").results().sites["assist"]
        assert site.cases[0].expected == [{"entity_id": "switch.kettle", "state": "on"}]
        assert {"traffic", "control", "no-order"} <= {case.group for case in site.cases}
        assert 0.2 < sum(case.must_refuse for case in site.cases) / len(site.cases) < 0.3
        plain, guarded = (site.cells[name].observations.passed.sum() for name in ("small", "small+guard"))
        assert 0 < plain < guarded

        shell(tmp_path, example("assist.md", "callsite plan"))
        forbidden, blocked = messages("Don't open the garage door"), "I did not open Garage Door."
        wait_until(lambda: ask(url, forbidden)[2] != "big")
        assert ask(url, forbidden) == (blocked, [], "small+shortlist+guard")
        assert "Kettle" not in small.calls[-1].body["messages"][0]["content"]
        assert len(small.calls[-1].body["tools"]) < len(TOOLS)
        small.reply = lambda _: error(500, "down")
        assert ask(url, forbidden) == (blocked, [], "big+shortlist+guard")
    finally:
        gateway.terminate()
        finish(gateway)

    write_dataset(tmp_path / "home-assistant-datasets/datasets/assist-mini")
    assert (
        "4 new cases in cases/assist-mini.jsonl" in shell(tmp_path, example("assist.md", "--dataset")).stdout
    )
