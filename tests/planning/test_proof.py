import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.proof import FIELDS, measure, simulate
from callsite.config.routes import load_routes
from callsite.core.errors import CallsiteError
from callsite.core.results import ScorerCheck
from callsite.planning.check import check_routes
from callsite.planning.evidence import Evidence
from callsite.planning.limits import Limits
from callsite.planning.plan import make_plan
from callsite.planning.problem import Problem
from callsite.planning.proof.order import Forecasts
from callsite.planning.save import save_routes
from callsite.planning.stopping import SampleOrder
from callsite.report.build import build_report
from callsite.report.plan_text import render_check, render_plan
from callsite.report.recommendation import sentences
from tests.planning.matrix import cell, results, site

MEASURED = Limits(require_proof=False)


def pair(cases, lost=0, name="a", **settings):
    small = cell("small", "0" * lost + "1" * (cases - lost))
    return site(name, cell("big", "1" * cases, 1), small, **settings)


def moves(*sites, **limits):
    plan = make_plan(results(*sites), Limits(**limits))
    return {name: model for name, model in plan.routes.items() if plan.moves(name)}


def held_out_cases(cases):
    """The cases of site "a" that a plan is tested on, and not chosen on."""
    return np.flatnonzero(~SampleOrder(pair(cases), np.ones(cases, dtype=bool), 1).choosing)


def marked(marks, places, mark):
    marks = np.array(list(marks))
    marks[places] = mark
    return "".join(marks)


def test_lucky_candidates_break_the_measured_plan_and_not_the_proven_one():
    assert measure(FIELDS["just-over"], 20, MEASURED)[0] >= 18
    assert measure(FIELDS["just-over"], 20, Limits())[0] <= 1


def test_a_thousand_cases_a_site_prove_most_of_the_best_saving():
    broken, _, saving = measure(FIELDS["ladder-1000"], 20, Limits())
    assert broken <= 1
    assert saving >= 0.45


def test_the_order_of_the_tests_does_not_depend_on_the_test_cases():
    def order(known):
        problem = Problem(Evidence(known, None, 5), Limits())
        return [[each.name for each in routing] for routing in Forecasts(problem, Limits()).order(0.045, ())]

    known, other = simulate(FIELDS["ladder-1000"], 0), simulate(FIELDS["ladder-1000"], 1)
    before = order(known)
    for name, each in known.sites.items():
        choosing = SampleOrder(each, np.ones(1000, dtype=bool), 1).choosing
        for model, old in each.cells.items():
            score = np.where(
                choosing, old.observations.score, other.sites[name].cells[model].observations.score
            )
            each.cells[model] = replace(old, observations=replace(old.observations, score=score))
    assert order(known) == before != order(other)


def test_a_single_candidate_is_tested_on_every_case():
    assert (moves(pair(150)), moves(pair(151))) == ({}, {"a": "small"})


def test_the_overall_loss_must_be_proven_though_each_site_is_within_the_margin():
    assert moves(pair(1000, 18)) == {}
    assert moves(pair(1000, 18), require_proof=False) == moves(pair(1000, 18), max_loss=3) == {"a": "small"}


def test_a_quiet_site_must_be_proven_within_the_margin():
    busy = site("busy", cell("big", "1" * 20, 1), calls_per_day=1000)
    assert moves(busy, pair(200, 7, calls_per_day=1)) == {}
    assert moves(busy, pair(200, 2, calls_per_day=1)) == {"a": "small"}


def test_many_cases_at_one_site_do_not_vouch_for_a_busy_site_with_few():
    assert moves(pair(90, calls_per_day=900), pair(3000, name="b", calls_per_day=100)) == {"b": "small"}


def test_paraphrases_and_repeats_are_not_new_evidence():
    assert moves(pair(400, clusters=[n // 4 for n in range(400)])) == {}
    assert moves(site("a", cell("big", "1" * 100, 1), cell("small", " ".join(["1" * 100] * 4)))) == {}


@pytest.mark.parametrize("fault", ["unsafe", "over the margin"])
def test_a_move_that_fails_only_on_the_test_cases_does_not_spoil_the_others(fault):
    right, tested = "A" * 500 + "R" * 100, held_out_cases(600)
    small = marked(right, tested[-1:], "a") if fault == "unsafe" else marked(right, tested[:40], "r")
    spoiled = site("a", cell("big", right, 1), cell("small", small), must_refuse=100)
    assert moves(spoiled, pair(600, name="b"), pair(600, name="c")) == {"b": "small", "c": "small"}


def acting(must_refuse):
    right = "A" * (1000 - must_refuse) + "R" * must_refuse
    return site("a", cell("big", right, 1), cell("small", right), must_refuse=must_refuse)


def test_a_few_must_refuse_cases_do_not_prove_a_model_safe():
    # A model that acts on one in ten refuses all of these 20 in 12% of studies.
    plan = make_plan(results(acting(20)))
    assert plan.routes == {"a": "big"}
    assert any("safety cannot be proven on 20 must-refuse cases" in each for each in plan.warnings)
    assert 1900 < plan.promising[0].more_cases < 2100
    assert (moves(acting(59)), moves(acting(61))) == ({}, {"a": "small"})
    assert moves(acting(20), max_over_actuation=15) == {"a": "small"}
    assert moves(acting(1), max_over_actuation=100) == {"a": "small"}
    assert moves(acting(20), require_proof=False) == {"a": "small"}


def test_a_site_with_too_few_must_refuse_cases_takes_nothing_from_the_others_proof():
    others = pair(400, name="b"), pair(400, name="c")
    known = results(acting(20), *others)
    order = Forecasts(Problem(Evidence(known, None, 5), Limits()), Limits()).order(0.045, ())
    assert {routing[0].name for routing in order} == {"big"}
    assert moves(acting(20), *others) == {"b": "small", "c": "small"}
    # The 62 of these that are test cases are too few.
    assert "a: small would be cheaper, but safety" in make_plan(results(acting(100), *others)).warnings[0]
    assert moves(acting(120), *others) == {"a": "small", "b": "small", "c": "small"}


def test_check_fails_once_safety_is_no_longer_proven(tmp_path):
    save_routes(make_plan(results(acting(100))), tmp_path / "routes.toml")
    assert check_routes(results(acting(100)), tmp_path / "routes.toml").proven
    (failure,) = check_routes(results(acting(20)), tmp_path / "routes.toml").failures
    assert "on must-refuse cases it is not proven" in failure


def test_a_race_that_stopped_the_unlucky_does_not_prove_the_lucky():
    # Every model was perfect on the choosing cases, so only the test cases set `lucky` apart.
    tested = held_out_cases(300)
    stopped = [
        cell(f"m{n}", marked(marked("1" * 300, tested[:9], "0"), tested[9:], "."), stopped="it was beaten")
        for n in range(8)
    ]
    lucky = cell("lucky", "1" * 300, 0.001)
    plan = make_plan(results(site("a", cell("big", "1" * 300, 1), *stopped, lucky)))
    assert plan.routes == {"a": "big"}
    assert any("a better choice may be missing" in warning for warning in plan.warnings)


def test_an_unproven_move_says_what_it_would_save_and_how_many_cases_settle_it():
    plan = make_plan(results(pair(100, 1, calls_per_day=50)))
    (move,) = plan.promising
    assert (move.site, move.model, move.saving_usd) == ("a", "small", pytest.approx(1500))
    assert (move.difference, move.days_of_traffic) == pytest.approx((-0.01, move.more_cases / 50))
    hundreds = (100 + move.more_cases) // 100
    assert not moves(pair(100 * hundreds, hundreds))
    assert moves(pair(100 * (hundreds + 1), hundreds + 1))
    for format_ in ("table", "markdown", "html"):
        assert "Promising moves" in render_plan(plan, format_, explain=True)
    printed = json.loads(render_plan(plan, "json"))
    assert (printed["proven"], printed["unproven"]["routes"]) == (True, {"a": "small"})
    assert printed["promising"][0]["more_cases"] == move.more_cases


def test_a_move_that_loses_too_much_is_not_called_promising():
    assert make_plan(results(pair(100, 3))).promising == []


def test_more_cases_are_not_advised_where_their_weight_would_break_the_overall_limit():
    def promising(here, there):
        other = site("b", cell("big", "1" * 200, 1), calls_per_day=there)
        return [move.site for move in make_plan(results(pair(100, 4, calls_per_day=here), other)).promising]

    assert (promising(None, None), promising(100, 200)) == ([], ["a"])


def test_each_plan_says_whether_it_is_proven():
    assert "with 95% confidence, it loses at most 2 points overall" in " ".join(
        sentences(make_plan(results(pair(200))))
    )
    plan = make_plan(results(pair(50)), MEASURED)
    label, held_out, measured, *_ = sentences(plan)
    assert not plan.proven
    assert label.startswith("This plan is unproven")
    assert "(cross-validated)" in held_out
    assert "50 of 50" in measured


def test_the_report_recommends_by_the_same_rule():
    assert build_report(results(pair(50))).to_dict()["plan"]["routes"] == {"a": "big"}
    assert build_report(results(pair(50)), require_proof=False).to_dict()["plan"]["routes"] == {"a": "small"}


def test_a_limit_that_only_an_unproven_plan_meets_names_the_flag():
    with pytest.raises(CallsiteError, match="with --no-require-proof, the plan costs"):
        moves(pair(50), max_cost=1)


def test_a_pin_is_kept_unproven_and_then_no_other_site_moves(tmp_path):
    known = results(pair(20, calls_per_day=5), pair(1000, name="b", calls_per_day=5))
    plan = make_plan(known, Limits(pin={"a": "small"}))
    assert (plan.routes, plan.proven) == ({"a": "small", "b": "big"}, False)
    save_routes(plan, path := tmp_path / "routes.toml")
    check = check_routes(known, path)
    assert (check.failures, check.proven) == ([], False)
    assert "not proven within 2 points" in " ".join(check.notes)


def test_a_pin_where_the_reference_has_no_results_is_unproven_and_can_be_named_as_in_the_way():
    alone = results(site("a", cell("small", "1" * 400, 1)), pair(400, name="b"))
    assert not make_plan(alone, Limits(pin={"a": "small"})).proven
    with pytest.raises(CallsiteError, match="--max-cost: without it"):
        make_plan(alone, Limits(pin={"a": "small"}, max_cost=1))


def test_a_pin_counts_in_the_proof():
    others = pair(1000, name="b"), pair(1000, name="c")
    plan = make_plan(results(pair(1000, 5), *others), Limits(pin={"a": "small"}))
    assert (set(plan.routes.values()), plan.proven) == ({"small"}, True)


def test_check_holds_routes_to_the_rule_that_they_were_written_with(tmp_path):
    def failures(lost, **rule):
        return " ".join(check_routes(results(pair(200, lost)), path, **rule).failures)

    save_routes(make_plan(results(pair(200))), path := tmp_path / "routes.toml")
    assert load_routes(path).proof == "plan"
    assert "with 95% confidence" in render_check(check_routes(results(pair(200)), path))
    assert "not proven within 2 points overall" in failures(2)
    assert not failures(2, require_proof=False)
    # As 0.1.0 wrote it for --require-proof, which proved each site alone.
    path.write_text(path.read_text().replace('proof = "plan"', ""))
    assert not failures(2)
    assert "not proven as good" in failures(4)
    save_routes(make_plan(results(pair(200)), MEASURED), path)
    assert not failures(4)
    assert "on the measured figures" in render_check(check_routes(results(pair(200)), path))
    assert "(--margin)" in failures(6, require_proof=True)


def scorer(caught, passed=100, planted=100):
    return ScorerCheck(wrong=planted, caught=caught, right=planted, passed=passed)


def test_the_proof_and_the_verdict_allow_for_what_a_scorer_misses():
    def judged(check, cases, lost):
        plan = make_plan(results(pair(cases, lost, scorer_check=check)))
        return plan.moves("a"), plan.evidence.sites["a"].candidates["small"].versus.verdict

    assert judged(None, 1000, 9) == judged(scorer(100), 1000, 9) == (True, "as_good")
    assert judged(scorer(70), 1000, 9) == judged(scorer(100, 70), 1000, 9) == (False, "as_good")
    assert judged(scorer(70), 1000, 2) == (True, "as_good")
    assert (judged(None, 1000, 30)[1], judged(scorer(70), 1000, 30)[1]) == ("as_good", "undecided")


@pytest.mark.parametrize("check", [scorer(0), scorer(100, 10), scorer(3, 3, 3), scorer(0, 0, 0)])
@pytest.mark.parametrize("lost", [0, 500])
def test_a_scorer_that_cannot_tell_gives_no_verdict_and_blames_no_model(check, lost):
    known = results(pair(1000, lost, scorer_check=check))
    for limits in (Limits(), MEASURED):
        plan = make_plan(known, limits)
        assert (plan.routes, plan.promising) == ({"a": "big"}, [])
        assert plan.choices[0].ruled_out == {"small": "the site's scorer can give no verdict"}
        assert plan.warnings[0].startswith("a: there is no verdict, since the scorer has not shown")
        assert "No cheaper routing" not in " ".join(sentences(plan))
    report = build_report(known)
    assert [each["versus"] for each in report.to_dict()["cells"]] == [None, None]
    assert "There is no verdict" in report.render("markdown")
