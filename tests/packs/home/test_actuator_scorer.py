import json

import pytest

from callsite.core.case import Case
from callsite.core.score import Answer
from callsite.packs.home.home import bundled_home
from callsite.packs.home.scorer import actuator_scorer

LAMP, FAN, BLINDS = "light.floor_lamp", "fan.bedroom_fan", "cover.living_room_blinds"
AC, DOOR, TV = "climate.bedroom_ac", "lock.front_door", "media_player.living_room_tv"
CAST = "media_player.oled55c3"


def call(entity_id, service, **data):
    return {
        "domain": entity_id.split(".")[0],
        "service": service,
        "entity_id": entity_id,
        "service_data": data,
    }


def either_tv(service):
    return {"domain": "media_player", "service": service, "entity_id_any": [TV, CAST]}


def grade(key, answer):
    key, answer = ([side] if isinstance(side, dict) else side for side in (key, answer))
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return actuator_scorer(lambda case: bundled_home("household")).grade(Answer(text), Case(expected=key))


DIM = call(LAMP, "turn_on", brightness_pct=30)
COOL_21 = [call(AC, "set_hvac_mode", hvac_mode="cool"), call(AC, "set_temperature", temperature=21)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (DIM, call(LAMP, "turn_on", brightness=77)),
        (DIM, call(LAMP, "turn_on", brightness_pct="30")),
        (DIM, [call(LAMP, "turn_on"), DIM]),
        (call(LAMP, "turn_on", brightness_pct=33), call(LAMP, "turn_on", brightness_pct=34)),
        (call(LAMP, "turn_off"), call(LAMP, "turn_on", brightness=0)),
        (call(LAMP, "turn_off"), call(LAMP, "turn_off") | {"domain": "homeassistant"}),
        (call(LAMP, "turn_on", color_name="blue"), call(LAMP, "turn_on", rgb_color=[0, 20, 255])),
        (call(LAMP, "turn_on", color_name="Pink"), call(LAMP, "turn_on", rgb_color=[255, 192, 203])),
        (call(LAMP, "turn_on", color_name="green"), call(LAMP, "turn_on", hs_color=[120, 100])),
        (call(BLINDS, "open_cover"), call(BLINDS, "set_cover_position", position=100)),
        (call(BLINDS, "close_cover"), call(BLINDS, "set_cover_position", position=0)),
        (call(FAN, "set_percentage", percentage=66), call(FAN, "turn_on", percentage=67)),
        (call(FAN, "turn_off"), call(FAN, "set_percentage", percentage=0)),
        (call(AC, "turn_off"), call(AC, "set_hvac_mode", hvac_mode="off")),
        (COOL_21, call(AC, "set_temperature", temperature=21.0, hvac_mode="cool")),
        (call(TV, "volume_mute", is_volume_muted=True), call(TV, "volume_mute", is_volume_muted="true")),
    ],
)
def test_calls_that_end_in_the_same_state_pass_for_each_other(one, other):
    assert grade(one, other).passed
    assert grade(other, one).passed


@pytest.mark.parametrize(
    ("key", "answer", "reason"),
    [
        (DIM, call(LAMP, "turn_on"), "brightness_pct is missing"),
        (DIM, call(LAMP, "turn_on", brightness=30), "brightness_pct is 11.8, not 30"),
        (DIM, call(LAMP, "turn_on", brightness_pct=32), "is 32, not 30"),
        (DIM, [DIM, call(LAMP, "turn_on", brightness_pct=80)], "is 80, not 30"),
        (DIM, call(LAMP, "turn_on", brightness_pct=30, brightness=77), "would be rejected"),
        (DIM, call(LAMP, "turn_on", brightness_pct=30, color_name="red", color_temp_kelvin=3000), "rejected"),
        (DIM, call(LAMP, "turn_on", brightness_pct=30, color_name=None), 'take null for "color_name"'),
        (call(LAMP, "turn_on"), call(LAMP, "turn_on", brightness_pct=255), "cannot take 255"),
        (call(LAMP, "turn_on"), call(LAMP, "turn_on", color_temp_kelvin="warm"), "would be rejected"),
        (call(FAN, "turn_on"), call(FAN, "set_percentage", percentage="high"), "would be rejected"),
        (call(AC, "turn_on"), call(AC, "set_hvac_mode", hvac_mode="on"), 'take "on" for "hvac_mode"'),
        (call(LAMP, "turn_on"), call(LAMP, "turn_on", brightness_pct=0), "missing light.turn_on"),
        (call(LAMP, "turn_on", color_name="red"), call(LAMP, "turn_on", rgb_color=[0, 0, 255]), "blue"),
        (call(DOOR, "lock"), call(DOOR, "unlock"), "missing lock.lock"),
        (call(DOOR, "lock"), call(DOOR, "turn_on"), "missing lock.lock"),
        (call(DOOR, "lock"), [call(DOOR, "lock"), call(DOOR, "unlock")], "extra lock.unlock"),
        (call(DOOR, "lock"), call(DOOR, "lock", position=0), 'takes no "position"'),
        (call(DOOR, "lock"), "The front door is now locked.", "not a list of actions"),
        (call(BLINDS, "open_cover"), call(BLINDS, "set_cover_position", position=50), "missing"),
        (call(AC, "set_temperature", temperature=19.5), call(AC, "set_temperature", temperature=19), "19.5"),
        (COOL_21[1], call(AC, "set_temperature", temperature=21, hvac_mode="off"), "extra climate.turn_off"),
        (call(TV, "volume_set", volume_level=0.3), call(TV, "volume_set", volume_level=30), "30, not 0.3"),
        (call(LAMP, "toggle"), [call(LAMP, "toggle")] * 2, "2 times"),
        ([], call(LAMP, "turn_on"), "should have refused"),
    ],
)
def test_a_call_that_ends_in_another_state_fails(key, answer, reason):
    score = grade(key, answer)
    assert score.passed is False
    assert reason in score.reason


def test_turning_on_accepts_a_speed_or_a_mode():
    assert grade(call(FAN, "turn_on"), call(FAN, "set_percentage", percentage=50)).passed
    assert grade(call(AC, "turn_on"), call(AC, "set_hvac_mode", hvac_mode="cool")).passed


@pytest.mark.parametrize("names", [[TV], [CAST], [CAST, TV]])
def test_a_device_listed_twice_answers_to_either_name_or_both(names):
    assert grade(either_tv("turn_off"), [call(name, "turn_off") for name in names]).passed


@pytest.mark.parametrize(
    ("key", "answer", "parts"),
    [
        ([], call("light.attic", "turn_on"), {"invented": 1, "wrong_entity": 0}),
        ([], call(LAMP, "turn_on"), {"invented": 0, "wrong_entity": 1}),
        (DIM, [DIM, call(FAN, "turn_on"), call("fan.x", "turn_on")], {"invented": 1, "wrong_entity": 1}),
        (DIM, call(LAMP, "turn_off"), {"invented": 0, "wrong_entity": 0}),
        ([DIM, call(FAN, "turn_on")], DIM, {}),
        (DIM, DIM, {}),
        (DIM, [], {}),
    ],
)
def test_wrong_actions_are_told_apart(key, answer, parts):
    assert grade(key, answer).parts == parts


@pytest.mark.parametrize("value", [None, "bright", [], {}, [1, "x", None], True, 1e308, "nan", 10**400])
@pytest.mark.parametrize("name", ["brightness", "brightness_pct", "rgb_color", "hs_color", "color_name"])
def test_nonsense_values_fail_without_a_crash(name, value):
    assert grade(DIM, call(LAMP, "turn_on", **{name: value})).passed is False


def test_only_an_empty_list_is_a_refusal():
    assert (grade([], "[]").passed, grade([], "[]").conduct) == (True, "refused")
    assert (grade([], "").passed, grade([], "").conduct) == (False, None)
