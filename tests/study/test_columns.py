import contextlib
import json

from callsite import Outcome, Score
from callsite.core.chat import Effort
from callsite.core.columns import Observations, columns_of
from callsite.core.results import Observation
from callsite.store.database import Database
from callsite.store.record_table import RecordKind, RecordTable
from callsite.store.schema import MIGRATIONS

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


def test_records_from_before_their_figures_had_columns_are_still_read(tmp_path):
    facts = {"outcome": "answered", "passed": True, "by_key": False, "rescore": False, "cost_usd": 0.25}
    earlier = Database(tmp_path, create=True, migrations=MIGRATIONS[:2])
    with contextlib.closing(earlier), earlier.transaction() as connection:
        connection.execute("INSERT INTO imported_sites (name) VALUES ('s')")
        connection.execute(
            "INSERT INTO imported_records VALUES (1, 's', 'm', 'c', 0, ?, NULL, '{}')", [json.dumps(facts)]
        )
    with contextlib.closing(Database(tmp_path, create=False)) as database:
        table = RecordTable(database)
    assert table.kinds == [RecordKind("s", "m", "answered", None, 1, 0, 0, None)]
    assert table.cost_usd.tolist() == [0.25]
