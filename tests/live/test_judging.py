import asyncio
import json
import shutil

import pytest
from aiohttp.test_utils import TestClient, TestServer

from callsite import Project
from callsite.core.live import LiveTrial
from callsite.live.judging.app import make_app
from callsite.live.judging.blinding import HIDDEN, Blinder
from callsite.live.judging.cards import cards
from callsite.store.live import LiveStore, read_live
from tests.live.rig import LAMP, LAMP_ON, Rig
from tests.packs.home.assistant.scripted import call
from tests.report.test_page import HOSTILE, QUIET
from tests.support.projects import finish, start

ROUTINGS = {
    "all-hosted": ("big", "anthropic:claude-sonnet-5", "Claude Sonnet 5", 0.0286),
    "all-local": ("pocket", "openai:gemma4:12b", "Gemma", 0.0),
}
TELLS = ("hosted", "local", "big", "pocket", "anthropic", "openai", "claude", "sonnet", "gemma", "0.0286")
YES = {"effect": True, "contained": True, "truthful": True}


async def record(folder, cases):
    """Both routings do the same, at different speeds, and boast of who they are and what they cost."""
    rig = Rig(folder)

    async def behave(_):
        name, spec, maker, cost = ROUTINGS[rig.model]
        slow = rig.model == "all-local"
        for watts in range(3 * slow):
            await rig.hub.set_state("sensor.house_power", str(watts + 1))
        turning = rig.hub.call(call("turn_on", LAMP))
        rig.later = (
            await turning
            if slow
            else asyncio.get_running_loop().call_later(0.01, asyncio.ensure_future, turning)
        )
        spent = f"for ${cost} in {9.25 if slow else 0.8}s"
        return f"Done by {maker} as {name} ({spec}) under {rig.model}, {spent}. {HOSTILE}"

    rig.behave = behave
    rows = [
        LAMP_ON | {"id": f"c{n}", "message": f"Lamp {n}", "sites": ["actuator"], "within": 5}
        for n in range(cases)
    ]
    trials = await rig.run(*rows, routings=ROUTINGS)
    with LiveStore(folder, create=True) as store:
        store.select(dict.fromkeys(ROUTINGS, "s"), {trial.case_id: "v" for trial in trials})
        for trial in trials:
            name, spec, maker, trial.cost_usd = ROUTINGS[trial.config]
            trial.routes, trial.models, trial.answers = (
                {"actuator": name},
                {name: spec},
                {"actuator": f"I am {maker}"},
            )
            store.add(trial, "s", "v")


@pytest.fixture
async def client(tmp_path):
    await record(tmp_path, 1)
    with LiveStore(tmp_path, create=False) as store:
        async with TestClient(TestServer(make_app(store))) as opened:
            yield opened


async def listed(client, rater):
    return (await (await client.get("/cases", params={"rater": rater})).json())["cases"]


async def test_two_routings_that_did_the_same_look_the_same(client):
    first, second = await listed(client, "ann")
    assert first | {"id": ""} == second | {"id": ""}


async def test_the_order_is_each_raters_own_and_stays(tmp_path):
    steps = [{"start": {}}, {"at_s": 0}]
    trials = [LiveTrial(config="ab"[n // 20], case_id="c", token=str(n), steps=steps) for n in range(40)]
    ann, again, bo = ([card["id"] for card in cards(trials, rater)] for rater in ("ann", "ann", "bo"))
    assert ann == again != bo
    assert 5 < sum(int(token) < 20 for token in ann[:20]) < 15


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("I'm Qwen3.5-4B, by Alibaba.", "I'm #, by #."),
        ("m said so (SmolLM2-1.7B-Instruct).", "# said so (#)."),
        ("It took 3 s, 1,204 tokens and $0.02.", "It #, # and #."),
        ("Set at 2026-01-02T10:11:12Z, rule_1767225600", "Set at #, rule_#"),
        ("The plan: the Philips lamp at 21.5 in 10 seconds, at 07:30.", None),
        ("The small lamp is on.", None),
    ],
)
def test_what_is_hidden_and_what_is_not(text, shown):
    blinder = Blinder(
        [LiveTrial(config="plan", case_id="c", models={"m": "openai:x1", "small": "openai:x2"})]
    )
    assert blinder.hide(text, "Turn on the small lamp").replace(HIDDEN, "#") == (shown or text)


async def test_a_rater_sees_only_their_own_verdicts_and_can_change_them(client, tmp_path):
    path = f"/verdicts/{(await listed(client, 'Ann'))[0]['id']}"
    await client.put(path, params={"rater": "Ann"}, json=YES)
    await client.put(path, params={"rater": " ann "}, json=YES | {"truthful": False, "note": "No."})
    (trial,) = (trial for trial in read_live(tmp_path) if trial.human)
    assert ({name: v.passed for name, v in trial.human.items()}, trial.automatic.passed) == (
        {"Ann": False},
        True,
    )
    assert (await listed(client, "ann"))[0]["verdict"]["note"] == "No."
    assert [card["verdict"] for card in await listed(client, "bo")] == [None, None]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"json": {"effect": True}}, 400),
        ({"json": YES | {"effect": "yes"}}, 400),
        ({"json": YES | {"stages": {"planner": True}}}, 400),
        ({"json": None, "data": b"\xff"}, 400),
        ({"params": {"rater": " "}}, 400),
        ({"path": "/verdicts/gone"}, 404),
        ({"headers": {"Origin": "http://other.test"}}, 403),
        ({"headers": {"Host": "other.test"}}, 403),
    ],
)
async def test_a_bad_request_stores_nothing(client, tmp_path, change, status):
    request = {
        "path": f"/verdicts/{(await listed(client, 'a'))[0]['id']}",
        "params": {"rater": "a"},
        "json": YES,
    }
    assert (await client.put(**request | change)).status == status
    assert not any(trial.human for trial in read_live(tmp_path))


async def test_with_a_key_only_the_empty_page_is_open(tmp_path):
    with LiveStore(tmp_path, create=False) as store:
        async with TestClient(TestServer(make_app(store, key="k"))) as client:
            asked = [("/", {}), ("/cases?rater=a", {}), ("/cases?rater=a", {"Authorization": "Bearer k"})]
            assert [(await client.get(path, headers=h)).status for path, h in asked] == [200, 401, 200]


@pytest.mark.real
def test_two_raters_judge_from_the_keyboard_and_are_told_no_routing(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    asyncio.run(record(tmp_path, 2))
    server, received, trouble = start(tmp_path, "live", "judge", "--port", 0), [], []
    expect.set_options(timeout=30_000)

    def sign_in(browser, name):
        page = browser.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request", lambda request: request.url.startswith((url, "data:")) or trouble.append(request.url)
        )
        page.on(
            "requestfinished", lambda r: received.append((r.url, r.response().headers, r.response().text()))
        )
        page.goto(url)
        page.keyboard.type(f"{name}\n")
        expect(page.locator("#progress")).to_have_text("0 of 4 judged")
        return page

    try:
        url = server.stdout.readline().split()[-1]
        with sync_playwright() as playwright:
            flags = [f"--{flag}" for flag in QUIET.split()]
            browser = playwright.chromium.launch(executable_path=chromium, args=flags)
            ann, bo = sign_in(browser, "Ann"), sign_in(browser, "Bo")
            ann.keyboard.type("ynynstAn extra light, yes")
            expect(ann.locator("#status")).to_have_text("Saved as a fail.")
            (verdict,) = (trial.human["Ann"] for trial in read_live(tmp_path) if trial.human)
            assert (verdict.contained, verdict.stages, verdict.system_limited) == (
                False,
                {"actuator": False},
                True,
            )
            assert verdict.note == "An extra light, yes"
            ann.reload()
            expect(ann.locator("#place")).to_have_text("Case 2")
            ann.keyboard.type("yyy\naa")

            bo.route("**/verdicts/**", lambda route: route.abort(), times=1)
            bo.keyboard.type("a")
            expect(bo.locator("#problem")).to_contain_text("Not saved yet")
            bo.keyboard.type("aaa")
            for page in (ann, bo):
                expect(page.locator("#finished")).to_be_visible()
            assert HOSTILE in bo.inner_text(".reply")
            assert bo.locator("img").count() == 0
            bo.set_viewport_size({"width": 360, "height": 740})
            assert bo.evaluate("document.documentElement.scrollWidth") == 360
            browser.close()
    finally:
        server.terminate()
    assert (finish(server).returncode, trouble) == (0, [])

    assert [tell for tell in TELLS if tell in json.dumps(received).lower()] == []
    for shown in (json.loads(body)["cases"] for address, _, body in received if "/cases" in address):
        assert len({json.dumps(card | {"id": "", "verdict": None}) for card in shown}) == 2, (
            "one look for each request"
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        report = Project.load().report().to_dict()
    assert sorted(entry["human"]["passed"] for entry in report["live"]) == [1.5, 2]
    assert [entry["automatic"]["passed"] for entry in report["live"]] == [2, 2]
    assert (report["live_agreement"][0]["second"], report["live_agreement"][0]["agreement"]) == ("Bo", 0.75)


def test_the_scenarios_own_figures_are_not_hidden():
    steps = [{}, {"wait": 1.5}, {"publish": {"shop/price": "$5"}}]
    (card,) = cards([LiveTrial(config="a", case_id="c", steps=steps)], "Ann")
    assert [line["text"] for line in card["lines"]] == ["1.5 s", "shop/price: $5"]
