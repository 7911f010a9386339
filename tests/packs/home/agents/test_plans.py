"""Plans with no code: reading them, and what their actuators and schedules do."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite.packs.home.agents.bus import topic_matches
from callsite.packs.home.agents.filters import passes
from callsite.packs.home.agents.patterns import fits
from callsite.packs.home.agents.plan import PlanError, read_plan
from callsite.packs.home.agents.scenario import Pace, read_scenario
from callsite.packs.home.agents.schedule import Schedule
from tests.support.agents import actuator, named, score_plan

HALL = ("turn_on", "light.hall")
GO = {"send": {"in/go": {}}}


@pytest.mark.parametrize(
    ("pattern", "topic", "matches"),
    [
        ("a/b", "a/b", True),
        ("a/#", "a", True),
        ("a/+/c", "a/b/c", True),
        ("a/+", "a/b/c", False),
        ("a/+", "a", False),
        ("a", "a/b", False),
    ],
)
def test_topics_match_as_in_mqtt(pattern, topic, matches):
    assert topic_matches(pattern, topic) is matches


@pytest.mark.parametrize(
    ("state", "wanted", "expected"),
    [
        ("100", {"gt": 25}, True),
        ("9", {"gt": "25"}, False),
        ("unavailable", {"gt": 25}, False),
        ("30", {"gt": 25, "lt": 28}, False),
        ("on", ["on", "open"], True),
        (None, {"ne": "on"}, False),
    ],
)
def test_a_filter_reads_states_as_numbers_where_it_can(state, wanted, expected):
    payload = {"new_state": {"state": state}}
    assert passes(payload, {"new_state.state": wanted}) is expected
    assert passes(payload, {"new_state": {"state": wanted}}) is expected


@pytest.mark.parametrize(
    ("actual", "pattern", "expected"),
    [
        ({"a": 2.0, "extra": 1}, {"a": 2}, True),
        ({"a": True}, {"a": 1}, False),
        ({"a": "2"}, {"a": 2}, False),
        ({}, {"a": None}, False),
        ({}, {"a": {}}, False),
        ({"a": None}, {"a": {"$absent": True}}, False),
        ([1, 2], [1], False),
        (10**400, {"$between": [0, 1]}, False),
        ("text", {"a": 1}, False),
    ],
)
def test_a_payload_may_have_more_fields_but_not_other_types(actual, pattern, expected):
    assert fits(actual, pattern) is expected


@pytest.mark.parametrize(
    ("schedule", "following"),
    [
        ({"type": "daily", "at": "7:30", "days": None}, "2027-03-28T07:30:00+01:00"),
        ({"type": "weekly", "at": "09:00", "days": ["Sunday", "wed"]}, "2027-03-28T09:00:00+01:00"),
        ({"type": "interval", "seconds": 86_400}, "2027-03-28T13:00:00+01:00"),
        ({"type": "cron", "expr": "0 8 1 * *"}, "2027-04-01T08:00:00+01:00"),
        ({"type": "once", "at": "2027-06-01T10:00"}, "2027-06-01T10:00:00+01:00"),
        ({"type": "once", "at": "2027-01-01T10:00"}, None),
    ],
)
def test_schedules_keep_local_time_when_the_clocks_change(schedule, following):
    found = Schedule(**schedule).next_after(datetime(2027, 3, 27, 12, tzinfo=ZoneInfo("Europe/London")))
    assert (found and found.isoformat()) == following


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ({"type": "timer"}, 'its "type" is not one of'),
        ({"type": "dynamic"}, '"code" is missing'),
        ({"type": "scheduled", "schedule": {"type": "daily", "at": "25:00"}}, '"25:00" is not a time'),
        ({"type": "scheduled", "schedule": {"type": "weekly", "at": "05:00"}}, 'needs "days"'),
        ({"type": "scheduled", "schedule": {"type": "cron", "expr": "often"}}, "not a cron expression"),
        ({**actuator("a", HALL), "type": "scheduled"}, 'only an ha_actuator can have "actions"'),
        (actuator("a/#/b", HALL), "not a topic filter"),
        (actuator("a"), '"actions"'),
    ],
)
def test_a_plan_that_cannot_run_says_why(agent, cause):
    with pytest.raises(PlanError, match=f"agent 1: .*{cause}"):
        read_plan(named(agent))


@pytest.mark.parametrize(
    ("calls", "wanted", "passed"),
    [
        ([("turn_on", "light.a", {"brightness": 128})], {"turn_on": {"brightness_pct": 50}}, True),
        ([("turn_on", "light.a")], {"turn_on": {"brightness_pct": 50}}, False),
        ([("toggle", "light.a")], "turn_on", True),
        ([("light.turn_on", "light.a")], "turn_on", False),
        ([("turn_off", "light.a"), ("turn_on", "light.a")], "turn_on", False),
        ([("turn_on", "light.a"), ("turn_on", "light.b")], "turn_on", False),
        (
            [("turn_on", "climate.a"), ("set_hvac_mode", "climate.a", {"hvac_mode": "cool"})],
            {"set_hvac_mode": {"hvac_mode": "cool"}},
            True,
        ),
        (
            [("set_hvac_mode", "climate.a", {"hvac_mode": "cool"}), ("turn_on", "climate.a")],
            {"set_hvac_mode": {"hvac_mode": "cool"}},
            True,
        ),
        (
            [("set_temperature", "climate.a", {"temperature": 16}), ("turn_off", "climate.a")],
            {"set_temperature": {"temperature": 16}},
            False,
        ),
    ],
)
def test_calls_are_judged_by_their_effect(calls, wanted, passed):
    assert score_plan([actuator("in/go", *calls)], {**GO, "actuate": {calls[0][1]: wanted}}).passed is passed


def test_a_light_that_is_already_on_need_not_be_switched_on():
    only_if_off = actuator("in/go", HALL, conditions=[{"entity_id": "light.hall", "value": "off"}])
    step = {**GO, "actuate": {"light.hall": "turn_on"}}
    assert score_plan([only_if_off], step, step).passed
    assert score_plan([actuator("in/go", HALL)], step, step).passed


def test_a_cooldown_and_an_unknown_entity_each_hold_an_action_back():
    step = {**GO, "actuate": {"light.hall": "turn_on"}}
    assert score_plan(
        [actuator("in/go", HALL, cooldown_seconds=1000)], step, GO, {**step, "after": 200}
    ).passed
    unknown = [{"entity_id": "sensor.invented", "operator": "ne", "value": "on"}]
    assert score_plan([actuator("in/go", HALL, conditions=unknown)], step).passed is False


def test_an_actuator_that_sets_itself_off_is_stopped():
    plan = [actuator("homeassistant/state_changes", ("toggle", "light.hall"))]
    score = score_plan(plan, {"set": {"sensor.a": 1}, "actuate": {"light.hall": "turn_on"}})
    assert "without end" in score.reason


def test_a_message_that_no_agent_hears_is_not_wiring():
    timer = {"type": "scheduled", "schedule": {"type": "daily", "at": "12:10"}, "publish_topic": "plan/go"}
    step = {"at": "12:10", "actuate": {"light.hall": "turn_on"}}
    assert score_plan([timer, actuator("plan/go", HALL)], step).passed
    stray = {**timer, "publish_topic": "plan/other"}
    assert (
        "to plan/other, which was not asked"
        in score_plan([timer, stray, actuator("plan/go", HALL)], step).reason
    )


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"steps": [GO]}, "no step expects anything"),
        ({"steps": [{"at": 9}, {"at": 5, "alert": True}]}, "step 2: it comes before"),
        ({"steps": [{"at": "someday 10:00", "alert": True}]}, "not a day of the week"),
        ({"steps": [{"actuate": {"lock.a": "turn_on"}}]}, "not a service"),
        ({"steps": [{"publish": {"a": {"$betwen": [1, 2]}}}]}, r'Did you mean "\$between"'),
        ({"steps": [{"alert": True, "times": [3, 1]}]}, '"times" is a count'),
        ({"steps": [{"alert": True}], "given": "def f(:"}, '"given".*does not parse'),
        ({"steps": [{"declare": {"publish": []}}]}, "publishes"),
        ("{not json", "not JSON"),
    ],
)
def test_a_scenario_that_cannot_be_played_says_why(scenario, cause):
    with pytest.raises(ValueError, match=cause):
        read_scenario(scenario, Pace(gap=20, within=3))


WORDS = st.sampled_from(
    ["", "on", "gt", "#", "07:30", "mon", "* * * * *", "1e999", "9999-12-31T23:59-23:00", "\ud800"]
)
KEYS = st.sampled_from(["gt", "eq", "state", "hvac_mode", "brightness", "position", "rgb_color", "service"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.data())
def test_no_value_in_a_plan_breaks_the_scorer(data):
    kind = data.draw(st.sampled_from(["daily", "weekly", "once", "cron", "interval"]))
    schedule = {"type": kind, "at": "12:05", "days": ["mon"], "expr": "5 12 * * *", "seconds": 300}
    condition = {"entity_id": "light.hall", "attribute": "state", "operator": "ne", "value": "x"}
    plan = [
        {"type": "scheduled", "schedule": schedule, "publish_topic": "in/go"},
        actuator("in/go", HALL, conditions=[condition], detection_filter={}, cooldown_seconds=0),
    ]
    part = data.draw(st.sampled_from([*plan, schedule, condition, plan[1]["actions"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(VALUES)
    score = score_plan(plan, {**GO, "actuate": {"light.hall": "turn_on"}})
    assert score.passed in (True, False)
    json.dumps(score.reason, ensure_ascii=False).encode()
