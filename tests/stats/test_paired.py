import numpy as np
import pytest
from scipy.stats import binomtest

from callsite.stats.paired import compare, holm, mcnemar, tango_interval, tango_statistic


def table(both, candidate_only, reference_only, neither):
    counts = [both, candidate_only, reference_only, neither]
    return np.repeat([1.0, 1, 0, 0], counts), np.repeat([1.0, 0, 1, 0], counts), np.arange(sum(counts))


@pytest.mark.parametrize(
    ("counts", "low", "high", "digits"),
    [
        ((1, 1, 7, 12), -0.517, -0.026, 3),  # Fagerland 2014, as in the tests of R's ratesci
        ((59, 6, 16, 80), -0.1240, -0.0054, 4),  # Cavo 2012, as in R's contingencytables
        ((4, 9, 3, 16), -0.027, 0.390, 3),  # Tango 1998
        ((53, 16, 8, 9), -0.020, 0.207, 3),  # Agresti and Min 2005
        ((8, 3, 1, 2), -0.1670, 0.4327, 4),  # Tang 2010
        ((20, 12, 2, 16), 0.0611, 0.3447, 4),
        ((1, 0, 0, 1), -0.6576, 0.6576, 4),
        ((25, 0, 0, 0), -0.1332, 0.1332, 4),
        ((0, 0, 10, 0), -1, -0.4449, 4),
        ((0, 10, 0, 0), 0.4449, 1, 4),
    ],
)
def test_tango_interval_matches_the_published_values(counts, low, high, digits):
    found = compare(*table(*counts), 0.05)
    assert (round(found.low, digits), round(found.high, digits)) == (low, high)


def test_tango_at_ninety_percent_and_its_statistic():
    assert tango_interval(0, 1, 44, z=1.644854) == pytest.approx((-0.096, 0.037), abs=5e-4)
    assert tango_statistic(0, 1, 44, -0.10) == pytest.approx(1.7086, abs=5e-5)


@pytest.mark.parametrize(("wins", "losses", "p"), [(6, 16, 0.052479), (1, 7, 0.070313), (0, 0, 1), (3, 3, 1)])
def test_exact_mcnemar(wins, losses, p):
    assert mcnemar(wins, losses) == pytest.approx(p, abs=1e-6)


def test_mcnemar_on_many_disagreements():
    assert mcnemar(40_000, 40_500) == pytest.approx(binomtest(40_000, 80_500).pvalue)


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@pytest.mark.parametrize(("margin", "fewest"), [(0.10, 35), (0.05, 73), (0.02, 189)])
def test_fewest_cases_that_prove_an_identical_model(margin, fewest):
    assert compare(*table(fewest, 0, 0, 0), margin).verdict == "as_good"
    short = compare(*table(20, 0, 0, 0), margin)
    assert (short.verdict, short.more_cases) == ("undecided", fewest - 20)


def test_more_cases_at_the_same_rates_do_settle_it():
    counts = np.array([40, 3, 4, 3])
    times = 1 + compare(*table(*counts), 0.05).more_cases // 50
    assert compare(*table(*counts * times), 0.05).verdict == "undecided"
    assert compare(*table(*counts * (times + 1)), 0.05).verdict == "as_good"


def test_a_difference_at_the_margin_is_never_settled():
    found = compare(*table(95, 0, 5, 0), 0.05)
    assert (found.verdict, found.more_cases) == ("undecided", None)


def test_paraphrases_that_agree_add_no_evidence():
    single = table(20, 2, 6, 2)
    once, five = compare(*single, 0.05), compare(*(np.repeat(column, 5) for column in single), 0.05)
    assert (five.low, five.high, five.p_value) == pytest.approx((once.low, once.high, once.p_value))
    assert five.cases == 150


def test_only_cases_scored_for_both_are_compared():
    candidate, reference = np.array([1, np.nan, 0]), np.array([np.nan, 1, 1])
    found = compare(candidate, reference, np.arange(3), 0.05)
    assert (found.cases, found.wins, found.losses) == (1, 0, 1)
    assert compare(candidate[:2], reference[:2], np.arange(2), 0.05) is None
