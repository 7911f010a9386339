import urllib.error
from dataclasses import replace
from types import SimpleNamespace

import pytest

from callsite import CallsiteError, Case
from tests.support.mock import chat
from tests.support.projects import cells, model, project
from tests.support.tool_sites import calling, clerk, results, script, stock_site, trials


def test_a_trajectory_is_one_trial_that_covers_every_step(tmp_path, serve):
    study = project(tmp_path, model(serve(clerk)), sites=[stock_site()])
    summary = study.run()
    assert (summary.done, summary.calls, summary.spent_usd) == (3, 6, pytest.approx(6 * 120e-6))
    cell = cells(study)["stock", "m"]
    assert (cell["cases"], cell["passed"], cell["cost_usd"]) == (3, 3, pytest.approx(6 * 120e-6))
    seen, reply = trials(study)[0]
    assert (seen.input_tokens, seen.output_tokens, tuple(seen.effort)) == (200, 20, (2, 1, 0, 0))
    assert reply.trajectory.calls[0].result.text == '{"part": "bolt", "count": 40}'
    assert study.run().calls == 0


def test_a_trajectory_that_hits_the_step_limit_still_counts_its_tokens(tmp_path, serve):
    server = serve(lambda call: calling(("stock", {"part": "nut"})))
    study = project(tmp_path, model(server), sites=[stock_site(max_steps=2)])
    study.run()
    cell = cells(study)["stock", "m"]
    assert (cell["outcomes"], cell["input_tokens"], cell["output_tokens"]) == ({"step_limit": 3}, 200, 20)
    assert "3 trials ended as step_limit" in str(study.report())


def test_valid_rejected_and_repeated_calls_are_counted_apart(tmp_path, serve):
    bad = [("stock", {"part": "gear"}), ("stock", {"part": 3}), ("stock", '{"part'), ("stok", {})]
    good = [("stock", {"part": "bolt"}), ("stock", '{ "part":"bolt" }'), ("stock", {"part": "nut"})]
    server = serve(script(calling(*bad), calling(*good), chat("40")))
    study = project(tmp_path, model(server), sites=[stock_site(["bolt"])])
    study.run()
    assert trials(study)[0][0].effort._asdict() == {"steps": 3, "valid": 2, "rejected": 4, "repeated": 1}
    assert results(server.calls[1]) == [
        "Error: There is no part gear.",
        "Error: part: 3 is not of type 'string'",
        'Error: The arguments must be a JSON object, and were: {"part',
        'Error: There is no tool "stok". Did you mean "stock"?',
    ]
    history = [call for message in server.calls[2].body["messages"] for call in message.get("tool_calls", ())]
    assert history[2]["function"]["arguments"] == "{}"
    assert len({call["id"] for call in history}) == 7


def http_error(status):
    return urllib.error.HTTPError("http://127.0.0.1", status, "", {}, None)


def with_response(status):
    error = OSError("as requests and httpx raise it")
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (ConnectionRefusedError(), "unavailable"),
        (http_error(503), "unavailable"),
        (with_response(429), "unavailable"),
        (http_error(404), "answered"),
        (with_response(400), "answered"),
        (KeyError("bolt"), "answered"),
    ],
)
def test_an_outage_behind_a_tool_is_left_out_but_a_bad_call_is_the_models(tmp_path, serve, error, outcome):
    def stock(part: str):
        raise error

    server = serve(script(calling(("stock", {"part": "bolt"})), chat("I cannot tell.")))
    study = project(tmp_path, model(server), sites=[stock_site(["bolt"], tools=[stock])])
    study.run()
    assert cells(study)["stock", "m"]["outcomes"] == {outcome: 1}


def test_a_scorer_that_would_fail_every_trajectory_is_refused(tmp_path, serve):
    with pytest.raises(CallsiteError, match='"tool_calls" reads the calls of one reply'):
        project(
            tmp_path,
            model(serve()),
            sites=[replace(stock_site(), scorer="tool_calls", cases=[Case(prompt="x", expected=["stock"])])],
        )


def test_a_scorer_of_ones_own_can_read_the_trajectory(tmp_path, serve):
    def looked_up(answer, case):
        return [(each.call.name, each.result.rejected) for each in answer.trajectory.calls] == [
            ("stock", False)
        ]

    study = project(tmp_path, model(serve(clerk)), sites=[stock_site(scorer=looked_up)])
    study.run()
    assert cells(study)["stock", "m"]["passed"] == 3
