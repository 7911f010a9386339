import csv
import io
import json

import pytest

from callsite.report.build import build_report
from callsite.report.document import FORMATS
from callsite.stats.agreement import cohen_kappa
from tests.planning.matrix import cell, results, site
from tests.support.live import trials

OFFLINE = results(
    site("intent", cell("big", "1" * 9 + "0", 0.01), cell("small", "1" * 8 + "00")),
    site("codegen", cell("big", "1" * 10, 0.01), cell("small", "1" * 5 + "0" * 5)),
)


def report(*routings):
    return build_report(OFFLINE, [trial for some in routings for trial in some])


def live(*routings):
    return {entry["config"]: entry for entry in report(*routings).to_dict()["live"]}


def test_rates_and_costs_are_given_for_each_routing_and_group():
    entry = live(trials("a", "1101"))["a"]
    assert (entry["cases"], entry["passed"], entry["cost_usd"], entry["human"]) == (4, 3, 1.0, None)
    groups = entry["automatic"]["groups"]
    assert [(g["passed"], g["cases"], g["cost_usd"]) for g in groups.values()] == [(1, 2, 0.5), (2, 2, 0.5)]


def test_one_unknown_cost_makes_the_total_unknown():
    some = trials("a", "11")
    some[0].cost_usd = None
    assert live(some)["a"]["cost_usd"] is None


def test_a_fault_is_in_no_rate_and_no_pair():
    found = live(trials("a", "1111"), trials("b", "1x01"), trials("c", "xxxx"))
    assert (found["b"]["cases"], found["b"]["left_out"]) == (3, {"The endpoint is down.": 1})
    assert [(t["cases"], t["losses"]) for t in found["b"]["automatic"]["versus"]] == [(3, 1)]
    assert (found["c"]["cases"], found["c"]["accuracy"], found["c"]["cost_usd"]) == (0, None, None)


def test_the_headline_is_the_peoples_only_once_they_have_judged_everything():
    partly = live(trials("a", "111", {"ann": "000"}), trials("b", "111", {"ann": "00-"}))
    assert [(e["judged_by"], e["passed"]) for e in partly.values()] == [("automatic", 3)] * 2
    assert (partly["b"]["human"]["cases"], partly["b"]["human"]["passed"]) == (2, 0)
    wholly = live(trials("a", "111", {"ann": "100"}))["a"]
    assert (wholly["judged_by"], wholly["passed"], wholly["automatic"]["passed"]) == ("human", 1, 3)


def test_the_majority_decides_and_a_tie_is_half():
    assert live(trials("a", "111", {"x": "110", "y": "100", "z": "0-1"}))["a"]["passed"] == 1.5


def test_a_system_limited_case_leaves_every_routing():
    found = live(trials("a", "111", {"x": "1s1"}), trials("b", "111", {"x": "110"}))
    fair = [entry["human"]["without_system_limited"] for entry in found.values()]
    assert [(each["passed"], each["cases"]) for each in fair] == [(2, 2), (1, 2)]
    assert (found["b"]["human"]["versus"][0]["wins"], fair[1]["versus"][0]["wins"]) == (1, 0)
    assert found["a"]["cases"] == 3


def test_paired_tests_are_against_all_hosted_and_exact():
    found = live(trials("all-local", "0" * 10 + "1" * 10), trials("all-hosted", "1" * 20))
    (test,) = found["all-local"]["automatic"]["versus"]
    assert (test["config"], test["verdict"], test["p_value"]) == ("all-hosted", "worse", 2 / 2**10)


def test_imported_routings_are_not_paired_with_ones_run_here():
    assert live(trials("a", "11"), trials("b", "00", imported=True))["b"]["automatic"]["versus"] == []


def test_agreement_between_raters_and_with_the_checks():
    pairs = report(trials("a", "1111", {"x": "1100", "y": "1000"})).to_dict()["live_agreement"]
    assert [(p["first"], p["second"], p["agreement"], p["kappa"]) for p in pairs] == [
        ("x", "y", 0.75, 0.5),
        ("x", None, 0.5, 0.0),
        ("y", None, 0.25, 0.0),
    ]
    assert pairs[0]["criteria"]["contained"] == {"cases": 4, "agreement": 1.0, "kappa": None}
    assert pairs[0]["criteria"]["truthful"] == {"cases": 0, "agreement": None, "kappa": None}


def test_kappa_on_a_worked_table():
    table = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert cohen_kappa(table) == pytest.approx((0.7 - 0.5) / (1 - 0.5))


def test_the_prediction_multiplies_the_sites_on_the_way():
    known = {"sites": ["intent", "codegen"], "routes": {"intent": "big", "codegen": "small"}}
    offline = live(trials("a", "11", **known))["a"]["offline"]
    assert (offline["accuracy"], offline["predicted"]) == pytest.approx((0.7, 0.45))
    assert live(trials("a", "11", **known | {"sites": ["intent", "planner"]}))["a"]["offline"] is None
    assert live(trials("a", "11", **known, models={"small": "openai:another"}))["a"]["offline"] is None


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_has_the_live_checks_and_keeps_names_as_text(form):
    made = report(
        trials("<b>first", "1x01", {"=x": "1-s1"}), trials("second", "0000"), trials("third", "xxxx")
    )
    for text in [made.render_live(form), *[made.render(form)] * (form != "csv")]:
        assert "second" in text
        assert form not in ("html", "markdown", "latex") or "<b>first" not in text
    if form == "json":
        assert json.loads(made.render_live(form))["live"] == made.to_dict()["live"]
    if form == "csv":
        rows = list(csv.DictReader(io.StringIO(made.render_live(form))))
        assert [(r["judged_by"], r["passed"]) for r in rows if not r["group"]] == [
            ("human", "2"),
            ("automatic", "2"),
            ("automatic", "0"),
        ]
