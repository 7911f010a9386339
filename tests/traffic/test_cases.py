import json
import random
import re
import time
import tomllib

import pytest

from callsite import Project
from callsite.core.chat import Outcome, Reply, ToolCall
from callsite.core.errors import CallsiteError
from callsite.report.plan_text import render_plan
from tests.support.applications import TASKS, WORDS, ask, clock
from tests.support.judges import pair_in, verdict
from tests.support.mock import chat
from tests.support.traffic import run, send, tracking, write_config

FORMATS = ("table", "markdown", "latex", "html", "csv", "json")


def cases(folder, site="a"):
    return [json.loads(line) for line in (folder / f"cases/{site}.traffic.jsonl").read_text().splitlines()]


def table(folder, site="a"):
    return tomllib.loads((folder / "callsite.toml").read_text())["sites"][site]


async def record(folder, pairs, **fields):
    async with tracking(folder) as traffic:
        for question, answer in pairs:
            send(traffic, ask(TASKS["classify"], question), answer, site="a", **fields)


async def test_repeats_failures_and_other_models_answers_make_no_cases(tmp_path):
    rng, start = random.Random(0), time.time() - 4 * 86_400
    async with tracking(tmp_path) as traffic:
        for number, word in enumerate(WORDS[:10] * 4):
            messages = ask(f"{clock(rng)}\n{TASKS['classify']}", word)
            send(traffic, messages, "YES", site="a", body={"max_tokens": 7}, time=start + number * 4430.8)
        send(traffic, ask("", "failed"), site="a", status=502, time=start)
        send(traffic, ask("", "routed"), site="a", model="small", time=start)
        send(traffic, ask("", "cut"), Reply(text="YES", outcome=Outcome.CUT_OFF), site="a", time=start)
    run(tmp_path, "cases", "from-traffic")
    assert sorted(case["messages"][-1]["content"] for case in cases(tmp_path)) == sorted(WORDS[:10])
    assert table(tmp_path)["scorer"] == "recorded"
    assert all(case["recorded"]["settings"] == {"max_tokens": 7} for case in cases(tmp_path))
    assert "# Keep this comment." in (tmp_path / "callsite.toml").read_text()


async def test_calls_per_day_is_over_the_days_that_were_seen(tmp_path, monkeypatch):
    noon = time.mktime((2026, 3, 2, 12, 0, 0, 0, 0, -1))
    for day in range(3):
        with monkeypatch.context() as patch:
            patch.setattr("callsite.traffic.tracker.Today", lambda day=day: lambda: f"day {day}")
            await record(tmp_path, [(word, "YES") for word in WORDS[:10]], time=noon + day * 86_400)
    run(tmp_path, "cases", "from-traffic")
    assert table(tmp_path)["calls_per_day"] == 15


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        ("Yes, but only up to 50 dollars", "Yes, but only up to 50 dollars"),
        ("[Draft] Dear Ann", "[Draft] Dear Ann"),
        ('```json\n{"mood": "sad"}\n```', {"mood": "sad"}),
        (
            Reply(tool_calls=[ToolCall(id="1", name="find", arguments='{"q": 1}')]),
            {"tool_calls": [{"name": "find", "arguments": {"q": 1}}]},
        ),
    ],
)
async def test_the_key_is_the_whole_answer(tmp_path, answer, key):
    await record(tmp_path, [(word, answer) for word in WORDS[:5]])
    run(tmp_path, "cases", "from-traffic")
    assert [case["expected"] for case in cases(tmp_path)] == [key] * 5


FIND = Reply(tool_calls=[ToolCall(id="1", name="find", arguments="{}")])
PROSE = [f"The {word} is what you should look at first." for word in WORDS]


@pytest.mark.parametrize(
    ("answers", "lazy", "passed"),
    [
        (["[]"] * 17 + ['["likes tea"]'] * 3, "[]", 17),
        (["OK"] * 17 + PROSE[:3], "The moon is made of cheese.", 0),
        (["NO"] * 17 + ["YES, since the text says so."] * 3, "Yes", 0),
        ([FIND] * 2 + PROSE[:18], "Nonsense.", 0),
    ],
)
async def test_a_model_that_always_says_one_thing_is_not_flattered(tmp_path, serve, answers, lazy, passed):
    write_config(tmp_path, serve(lambda call: verdict("conflict") if pair_in(call.body) else chat(lazy)).url)
    await record(tmp_path, zip(WORDS, answers, strict=False))
    run(tmp_path, "cases", "from-traffic")
    run(tmp_path, "run", "-m", "small")
    (cell,) = Project.load(tmp_path / "callsite.toml").report().to_dict()["cells"]
    assert (cell["cases"], cell["passed"]) == (20, passed)


@pytest.mark.parametrize(
    ("answers", "scorer", "caution"),
    [
        (["YES"] * 5, "recorded", "Every key is the same"),
        ([FIND] * 3 + PROSE[:2], "tool_calls", "In 2 cases the answer was words"),
        (['{"a": 1}'] * 9 + ["I cannot help with that."], "json", "the 1 that do not fit the scorer"),
    ],
)
async def test_what_the_cases_cannot_test_is_said(tmp_path, answers, scorer, caution):
    write_config(tmp_path, more=f'[sites.a]\ncases = "cases/a.traffic.jsonl"\nscorer = "{scorer}"\n')
    await record(tmp_path, zip(WORDS, answers, strict=False))
    assert caution in run(tmp_path, "cases", "from-traffic").stdout


async def test_a_second_sample_keeps_edits_and_does_not_bring_back_what_was_deleted(tmp_path):
    await record(tmp_path, [(word, "YES") for word in WORDS])
    run(tmp_path, "cases", "from-traffic", "--max-cases", 5)
    deleted, edited, *rest = cases(tmp_path)
    kept = [{**edited, "expected": "NO"}, *rest]
    (tmp_path / "cases/a.traffic.jsonl").write_text("\n".join(map(json.dumps, kept)))
    run(tmp_path, "cases", "from-traffic")
    after = cases(tmp_path)
    assert (after[:4], len(after), deleted in after) == (kept, len(WORDS) - 1, False)


async def test_another_scorer_gets_its_own_keys_once_the_file_is_deleted(tmp_path):
    await record(tmp_path, zip(WORDS, [FIND, *PROSE[:9]], strict=False))
    run(tmp_path, "cases", "from-traffic")
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace('"recorded"', '"tool_calls"'))
    (tmp_path / "cases/a.traffic.jsonl").unlink()
    run(tmp_path, "cases", "from-traffic")
    assert sorted(len(case["expected"]) for case in cases(tmp_path)) == [0] * 9 + [1]


async def test_redaction_changes_the_prompt_and_its_key_alike(tmp_path):
    private = ["ann@corp.example", "10.1.2.3", "sk-abcdefgh12345678abcd", "7946 0958", "Marguerite"]
    question = "Marguerite is ann@corp.example at 10.1.2.3, key sk-abcdefgh12345678abcd, on +44 20 7946 0958"
    await record(tmp_path, [(question, '{"email": "ann@corp.example", "who": "Marguerite"}')])
    run(tmp_path, "cases", "from-traffic", "--redact-pattern", "Marguerite")
    (case,) = cases(tmp_path)
    assert [each for each in private if each in json.dumps(case)] == []
    assert all(value in case["messages"][-1]["content"] for value in case["expected"].values())


@pytest.mark.parametrize(
    "private",
    ["3782 822463 10005", "fe80::1ff:fe23:4567:890a", "2a02:8108:0:1:2:3:4:abcd", "4111111111111111"],
)
async def test_redaction_leaves_no_part_of_a_card_or_an_address(tmp_path, private):
    await record(tmp_path, [(f"At 10:30:15, std::cout showed {private}.", "YES")])
    run(tmp_path, "cases", "from-traffic", "--redact")
    said = cases(tmp_path)[0]["messages"][-1]["content"]
    assert (said[:30], private[:4] in said, private[-4:] in said) == (
        "At 10:30:15, std::cout showed ",
        False,
        False,
    )


async def test_a_clients_name_for_a_site_chooses_no_path_and_breaks_no_config(tmp_path):
    name = '../x"] [y'
    async with tracking(tmp_path) as traffic:
        send(traffic, ask("", "hello"), site=name)
    run(tmp_path, "cases", "from-traffic")
    assert (tmp_path / table(tmp_path, name)["cases"]).resolve().parent == tmp_path.resolve() / "cases"


async def test_with_nothing_recorded_it_says_how_to_record(tmp_path):
    async with tracking(tmp_path, record=False) as traffic:
        send(traffic, ask("", "hello"))
    with pytest.raises(CallsiteError, match="serve --record"):
        run(tmp_path, "cases", "from-traffic")


def prose(output):
    return re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", output).lower()


async def test_every_report_says_agreement_until_the_last_key_is_confirmed(tmp_path, serve):
    write_config(tmp_path, serve().url)
    await record(tmp_path, [(word, "YES") for word in WORDS[:12]])
    run(tmp_path, "cases", "from-traffic")
    brief = run(tmp_path, "run").stdout
    first, *_ = cases(tmp_path)
    run(tmp_path, "cases", "confirm", "--case", first["id"])

    def outputs():
        project = Project.load(tmp_path / "callsite.toml")
        report, plan = project.report(), project.plan()
        made = {("report", format_): report.render(format_) for format_ in FORMATS}
        made |= {("plan", format_): render_plan(plan, format_) for format_ in FORMATS}
        run(tmp_path, "plan")
        return made | {("check", "markdown"): run(tmp_path, "check").stdout}

    for (command, format_), output in (outputs() | {("run", "table"): brief}).items():
        assert "agreement" in prose(output), (command, format_)
        assert format_ in ("csv", "json") or "accura" not in prose(output), (command, format_)
    run(tmp_path, "cases", "confirm", typed="y\n" * 10 + "e\nNO\n")
    after = outputs()
    assert [where for where, output in after.items() if re.search(r"\bagreement", prose(output))] == []
    cells = json.loads(after["report", "json"])["cells"]
    assert {(cell["measure"], cell["passed"]) for cell in cells} == {("accuracy", 11)}


async def test_a_site_stays_where_the_reference_does_not_match_its_own_answers(tmp_path, serve):
    server = serve(
        lambda call: verdict("conflict") if pair_in(call.body) else chat(f"Other words, {call.number}.")
    )
    write_config(tmp_path, server.url)
    await record(tmp_path, [(word, f"Here is a long answer about the {word}.") for word in WORDS])
    run(tmp_path, "cases", "from-traffic")
    run(tmp_path, "run")
    plan = json.loads(run(tmp_path, "plan", "--format", "json").stdout)
    assert plan["routes"] == {"a": "big"}
    assert "can tell right from wrong" in json.dumps(plan)


async def test_a_rare_site_does_not_move_to_a_model_that_matches_nothing(tmp_path, serve):
    write_config(tmp_path, serve(lambda call: chat("YES" if call.model == "big" else "NO")).url)
    await record(tmp_path, [("hello", "YES")])
    run(tmp_path, "cases", "from-traffic")
    run(tmp_path, "run")
    assert Project.load(tmp_path / "callsite.toml").plan(max_loss=100, require_proof=False).routes == {
        "a": "big"
    }


async def test_free_text_can_go_to_a_judge_and_still_gains_cases(tmp_path, serve):
    verdict = '{"reason": "the same", "completeness": 4, "correctness": 4}'
    server = serve(lambda call: chat(verdict if "completeness" in str(call.body) else "Put another way."))
    write_config(tmp_path, server.url)
    await record(tmp_path, [(word, f"Here is a long answer about the {word}.") for word in WORDS[:4]])
    run(tmp_path, "cases", "from-traffic", "--max-cases", 2)
    config = tmp_path / "callsite.toml"
    config.write_text(config.read_text().replace('"recorded"', '"judge"\njudge = "big"'))
    run(tmp_path, "cases", "from-traffic")
    run(tmp_path, "run")
    assert {cell["passed"] for cell in Project.load(config).report().to_dict()["cells"]} == {4}
