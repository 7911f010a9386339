import asyncio
import logging

import pytest

from callsite.cli.audits import find_proposals, propose_apart
from callsite.config.routes import Route
from callsite.traffic.audits.auto import Trial
from callsite.traffic.audits.comparison import Compared
from callsite.traffic.audits.scoring import Result
from tests.gateway.served import at, until, write_config
from tests.support.applications import ask as prompt
from tests.support.mock import chat
from tests.support.students import asking, complaints, write_encoder
from tests.support.traffic import run, send, tracking
from tests.traffic.audits.rig import Models, always, ask, gateway_in, plan, status

AUTO = {"auto": {"share": 1.0}}
LOOSE = '[routes.other]\nmodel = "big"\n[limits]\nmax_loss = 20.0\nmargin = 20.0\n'


async def project(folder, serve, **answers):
    models = Models(serve, big=always("YES"), **answers)
    models.configure(folder, gateway=AUTO)
    (folder / "routes.toml").write_text(LOOSE)
    async with tracking(folder, record=False) as traffic:
        send(traffic, prompt("", "question 0"), "YES", site="a")
    return models


def auto(folder):
    return gateway_in(folder, propose=lambda: asyncio.to_thread(find_proposals, folder / "callsite.toml"))


async def trying(served):
    await until(lambda: served.state.audits.watching("a"))


def trials(folder):
    return {each["model"]: each for each in status(folder)["trials"]}


async def test_a_good_candidate_is_promoted_and_a_bad_one_is_not_across_restarts(tmp_path, serve):
    await project(tmp_path, serve, small=always("YES"), tiny=lambda n: "NO" if n % 2 else "YES")
    async with auto(tmp_path) as served:
        await trying(served)
        assert set(await ask(served, [*range(20), *range(20)])) == {"big"}
    assert trials(tmp_path)["small"]["calls"] == 20
    async with auto(tmp_path) as served:
        answered = await ask(served, range(10, 55))
    assert (answered[0], answered[-1], "tiny" in answered) == ("big", "small", False)
    assert [each["status"] for each in trials(tmp_path).values()] == ["dropped", "promoted"]
    assert (tmp_path / "routes.toml").read_text() == LOOSE
    assert status(tmp_path)["audits"][0]["model"] == "small"

    config = tmp_path / "callsite.toml"
    proven = config.read_text()
    config.write_text(proven.replace("openai:small", "openai:tiny"))
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1]) == ["big"]
    config.write_text(proven)
    async with gateway_in(tmp_path) as served:
        assert await ask(served, [1]) == ["small"]
        run(tmp_path, "audits", "undo", 1)
        await served.state.audits.sync()
        assert await ask(served, [1]) == ["big"]


async def test_a_student_is_learned_from_recordings_proven_on_new_calls_and_learned_again(tmp_path, serve):
    labels = complaints(420, unclear=0.0)
    texts, teacher = list(labels), serve(lambda call: chat(labels[call.prompt]))
    big = at(teacher, price={"input": 10, "output": 10})
    write_config(tmp_path, {"big": big}, gateway=AUTO, encoder=str(write_encoder(tmp_path / "encoder")))
    (tmp_path / "routes.toml").write_text(LOOSE)

    async def record(some):
        async with tracking(tmp_path) as traffic:
            for text in some:
                send(traffic, asking(text), labels[text], site="a")
        [proposal] = find_proposals(tmp_path / "callsite.toml")
        return proposal.route.student

    async def answered_by(served, some):
        models = []
        for text in some:
            models.append((await served.ask(site="a", messages=asking(text))).model)
            await served.state.audits.settled()
        return models

    first = await record(texts[:200])
    async with auto(tmp_path) as served:
        await trying(served)
        await answered_by(served, texts[:10])
        assert [each["calls"] for each in trials(tmp_path).values()] == [0]
        assert "+student" in await answered_by(served, texts[200:260])
    assert await record(texts[260:300]) == first
    assert await record(texts[300:]) != first


@pytest.mark.parametrize("line", ['sites = ["other"]', "judge_only = true"])
async def test_a_model_that_is_kept_from_a_site_gets_none_of_its_prompts(tmp_path, serve, line):
    models = await project(tmp_path, serve, small=always("YES"), tiny=always("YES"))
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace("[models.tiny]\n", f"[models.tiny]\n{line}\n"))
    async with auto(tmp_path) as served:
        await trying(served)
        await ask(served, [1])
    assert (len(models.calls_to("small")), models.calls_to("tiny")) == (1, [])


@pytest.mark.parametrize(("frequent", "ends"), [(Result.DISAGREED, "dropped"), (Result.AGREED, "promoted")])
def test_a_frequent_input_weighs_as_it_will_in_audits(frequent, ends):
    trial, number = Trial(number=1, limit=0.05), 0
    while trial.status == "running":
        given, result = (number, Result.AGREED) if number % 4 else (0, frequent)
        trial.add(f"{given:010};", Compared(result), 0.0)
        trial.add_costs("", 0.1, 1.0)
        trial.decide(5000)
        number += 1
    assert trial.status == ends


def test_repeats_of_one_easy_input_promote_nothing_and_soon_cost_nothing():
    trial, compared = Trial(number=1, limit=0.05), 0
    while trial.add("0123456789;", Compared(Result.AGREED), 0.0):
        trial.add_costs("", 0.1, 1.0)
        trial.decide(5000)
        compared += 1
    assert (trial.status, compared < 150) == ("running", True)


async def beside_a_planned_route(folder, serve, settings="as-sent"):
    """The plan moves "b", which may lose 40 points and so all of the overall 20, and leaves "a"."""
    await project(folder, serve, small=lambda n: "NO" if n >= 1000 and n % 3 == 0 else "YES")
    plan(folder, {"a": 0.5, "b": 0.5}, limits={"max_loss": 20.0, "margin": 40.0}, settings=settings)
    routes = folder / "routes.toml"
    routes.write_text(routes.read_text().replace('"small"', '"big"', 1))


@pytest.mark.parametrize(("at_b", "serves"), [(range(50), "small"), (range(1000, 1050), "big")])
async def test_a_promotion_waits_until_audits_show_room_in_the_overall_limit(tmp_path, serve, at_b, serves):
    await beside_a_planned_route(tmp_path, serve)
    async with auto(tmp_path) as served:
        await trying(served)
        assert set(await ask(served, range(45))) == {"big"}
        await served.state.router.reload()  # Which must not end the wait for audits.
        await served.state.audits.sync()
        assert set(await ask(served, at_b, "b")) == {"small"}
        assert (await ask(served, range(45, 48)))[-1] == serves


async def test_nothing_is_tried_where_unaudited_routes_may_use_up_the_limit(tmp_path, serve, caplog):
    caplog.set_level(logging.INFO, "callsite")
    await beside_a_planned_route(tmp_path, serve, settings="defaults")
    async with auto(tmp_path) as served:
        await until(lambda: 'At "a", no candidate is tried' in caplog.text)
        await served.state.audits.sync()
    assert trials(tmp_path) == {}


async def test_an_answer_in_a_form_that_no_route_would_repair_is_a_loss(tmp_path, serve):
    await project(tmp_path, serve, small=always("Yes."))
    async with auto(tmp_path) as served:
        await trying(served)
        await ask(served, range(10))
    assert trials(tmp_path)["small"]["status"] == "dropped"


@pytest.mark.parametrize(
    ("calls", "cost", "why"),
    [
        ([Compared(Result.AGREED)], 1.0, "no cheaper"),
        ([Compared(Result.AGREED)], None, "unknown"),
        ([Compared(Result.DISAGREED, Result.DISAGREED)], 0.1, "tell right from wrong"),
        ([Compared(Result.AGREED, plant=("nonsense", False))], 0.1, "tell right from wrong"),
        ([Compared(Result.ACTED), *[Compared(Result.AGREED)] * 99], 0.1, "acts on calls"),
        ([Compared(Result.UNJUDGED), Compared(Result.AGREED)], 0.1, "It loses"),
        ([Compared(Result.UNANSWERED), Compared(Result.AGREED)], 0.1, "not proven in 500"),
    ],
)
def test_agreement_alone_does_not_promote(calls, cost, why):
    trial, number = Trial(number=1, limit=0.05), 0
    while trial.status == "running":
        trial.add(f"{number:010};", calls[number % len(calls)], 0.0)
        trial.add_costs("", cost, 1.0)
        trial.decide(500)
        number += 1
    assert trial.status == "dropped"
    assert why in trial.why


@pytest.mark.real
async def test_candidates_are_found_in_another_process(tmp_path, serve):
    await project(tmp_path, serve, small=always("YES"), tiny=always("YES"))
    found = await propose_apart(tmp_path / "callsite.toml")
    assert [each.route for each in found] == [
        Route(model=model, fallback=["big"], settings="as-sent") for model in ("tiny", "small")
    ]
