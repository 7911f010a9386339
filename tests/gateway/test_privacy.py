"""What an upstream's error quotes reaches no store, log or report."""

import json

import pytest
from aiohttp import web

from callsite import Case, Request
from callsite.models.privacy import without_echo
from tests.gateway.served import at
from tests.support.mock import error
from tests.support.projects import model, project, site

KEY = "k3y/of+the=url"
QUERY = "?code=k3y%2Fof%2Bthe%3Durl"
PROMPT = 'My name is Zoë Dupont.\nI was told "it is benign" on Monday'


def echoing(status):
    def reply(call):
        said = f"Cannot serve {call.path} (key {KEY}) for {json.dumps(call.prompt)}, or {call.prompt}"
        return web.Response(text=said) if status == 200 else error(status, said)

    return reply


def leaks(text):
    return [each for each in ("k3y", "Dupont", "benign") if each in text]


@pytest.mark.parametrize("status", [200, 400, 401])
def test_a_run_stores_and_logs_neither(serve, tmp_path, caplog, status):
    server = serve(echoing(status))
    cases = [Case(id="c", prompt=PROMPT, expected="YES")]
    study = project(tmp_path, model(server, base_url=server.url + QUERY), sites=[site(cases)])
    summary = study.run()
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*.db*")).decode(errors="replace")
    assert "Cannot serve" in stored
    assert leaks(f"{stored} {summary} {caplog.text}") == []


@pytest.mark.parametrize("status", [200, 500])
async def test_the_gateway_logs_neither_and_keeps_the_key_from_its_client(gateway, serve, caplog, status):
    server = serve(echoing(status))
    served = await gateway({"big": at(server, base_url=server.url + QUERY)})
    answers = [await served.ask(prompt=PROMPT) for _ in range(3)]
    assert ("is failing" in caplog.text, leaks(caplog.text)) == (True, [])
    assert (b"Cannot serve" in answers[0].raw, b"k3y" in answers[0].raw) == (True, False)


@pytest.mark.parametrize(
    ("prompt", "said", "kept"),
    [
        ("hunter", "Bad input: hunter", "Bad input: [prompt]"),
        (PROMPT, "input_value='My name is Zo...on Monday'", "input_value='[prompt]...[prompt]'"),
        ("Mail ann@corp.example now", "Found ann@corp.example.", "Found [prompt]."),
        ("我的名字是王小明，住在北京", "无效: 名字是王小明，住", "无效: [prompt]"),  # noqa: RUF001
        ("The temperature is not set", "'temperature' is not supported", "'temperature' is not supported"),
    ],
)
def test_an_echo_is_told_from_chance(prompt, said, kept):
    assert without_echo(said, Request(messages=[{"role": "user", "content": prompt}])) == kept


@pytest.mark.parametrize("status", [307, 401])
async def test_a_relayed_redirect_holds_no_key_from_the_base_url(gateway, serve, status):
    server = serve(lambda call: web.Response(status=status, headers={"Location": f"{call.path}&sig=signed"}))
    served = await gateway({"big": at(server, base_url=f"{server.url}?key=secret-0123456789")})
    got = await served.send("POST", "/v1/embeddings", json={"model": "m"}, allow_redirects=False)
    assert (got.status, got.headers["Location"]) == (status, "/v1/embeddings?key=[key]&sig=signed")
