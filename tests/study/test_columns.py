from callsite import Outcome, Score
from callsite.core.chat import Effort
from callsite.core.columns import Observations, columns_of
from callsite.core.results import Observation

SEEN = [
    Observation(case=0, outcome=Outcome.UNAVAILABLE, score=None),
    Observation(
        case=2,
        repeat=1,
        trial=7,
        concurrency=4,
        outcome=Outcome.CUT_OFF,
        score=Score(passed=False, reason="no"),
        cost_usd=0.0,
        latency_s=0.1,
        input_tokens=30,
        output_tokens=0,
        effort=Effort(2, 1, 0, 0),
    ),
]


def test_columns_keep_every_field_and_tell_unknown_from_zero():
    assert columns_of(SEEN).observations() == SEEN


def test_a_change_to_an_observation_reaches_the_figures():
    observations = Observations(columns_of(SEEN))
    observations[1].score = Score(passed=True)
    assert columns_of(observations).passed[1] == 1
