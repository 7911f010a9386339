import pytest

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
