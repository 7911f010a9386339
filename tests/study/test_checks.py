import numpy as np
import pytest

from callsite import CallsiteError, Case, Model, Project, Variant
from tests.support.projects import cells, model, project, site

HOSTED = Model(name="m", model="openai:m", base_url="http://127.0.0.1:9/v1")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cases": "cases.csv"}, "cases is 'cases.csv'. Give a list of Case objects"),
        ({"cases": [{"prompt": "x", "expected": "YES"}]}, "Give Case objects"),
        ({"cases": []}, "has no cases"),
        ({"cases": [Case(prompt=float("nan"), expected="YES")]}, 'case 1: "prompt" is nan'),
        ({"cases": [Case(prompt="x", expected="YES", family=np.nan)]}, 'case 1: "family" is nan'),
        ({"cases": [Case(messages=[{"content": "x"}], expected="YES")]}, 'message 1 has no "role"'),
        ({"cases": [Case(id=n, prompt="x", expected="YES") for n in (1, "1")]}, 'two cases have the id "1"'),
        ({"cases": [Case(id="a", prompt="x", expected="YES", origin="row 1")] * 2}, 'have the id "a"'),
        ({"max_tokens": "5"}, "max_tokens: must be a valid integer"),
        ({"calls_per_day": -5}, "calls_per_day: must be greater than or equal to 0"),
        ({"variants": {"short": {"system": "x"}}}, "Give Variant objects"),
        ({"variants": {"short": Variant(max_tokens=0)}}, 'variant "short": max_tokens'),
    ],
)
def test_a_bad_site_is_refused_with_its_cause(tmp_path, settings, message):
    with pytest.raises(CallsiteError, match=r'^site "intent"') as refusal:
        Project([site(**settings)], [HOSTED], folder=tmp_path)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("sites", "models", "message"),
    [
        (site(), [HOSTED], "Give a list of Site objects"),
        ([site()], ["openai:m"], "Give Model objects"),
        ([site()], [Model(name="m", model="openai:m", price={"input": 1, "output": 2})], "Give a Price"),
    ],
)
def test_other_objects_are_refused(sites, models, message):
    with pytest.raises(CallsiteError, match=message):
        Project(sites, models)


def test_cases_from_a_data_frame_are_read_as_a_file_would_be(tmp_path, serve):
    server = serve()
    cases = [
        Case(id=n, prompt=f"x {n}", expected="YES", family=n // 2, tools=({"name": "look"},))
        for n in np.arange(4)
    ]
    made = project(tmp_path, model(server), sites=[site(cases)])
    made.run()
    assert cells(made)["intent", "m"]["clusters"] == 2
    assert server.calls[0].body["tools"] == [{"type": "function", "function": {"name": "look"}}]
    assert repr(made.report()) == made.report().render()
    assert repr(made.plan()).startswith("Plan(routes={'intent': 'm'}")
