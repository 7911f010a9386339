from dataclasses import replace

import pytest

from callsite.core.errors import CallsiteError
from callsite.live.scenario_file import choose, read_scenarios
from tests.live.rig import LAMP, LAMP_ON, Rig, write_scenarios


def test_yaml_keeps_on_and_no_as_text_and_equals_json(tmp_path):
    path = tmp_path / "s.yaml"
    path.write_bytes(
        f"- ID: 010\r\n  message: Café\r\n  confirm: no\r\n  expect:\r\n    {LAMP}: on\r\n".encode("utf-16")
    )
    row = {"id": "010", "message": "Café", "confirm": "no", "expect": {LAMP: {"state": "on"}}}
    (first,), (second,) = read_scenarios(path), read_scenarios(write_scenarios(tmp_path, row))
    assert replace(first, origin="") == replace(second, origin="")
    assert first.version == second.version


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"expct": {}}, 'Did you mean "expect"'),
        ({"message": None}, '"message" is missing'),
        ({"message": " "}, '"message" must be text'),
        ({"id": "lamp"}, "is also that of"),
        ({"expect": None, "within": None}, "checks nothing"),
        ({"expect": [LAMP]}, "Write it as {name: state}"),
        ({"expect": {LAMP: True}}, "as text"),
        ({"expect": {LAMP: None}}, "must be text"),
        ({"setup": {LAMP: ["on", "off"]}}, "must be text"),
        ({"within": "2 min"}, "number of seconds"),
        ({"then": [{"wait": -1}]}, 'step 1 of "then"'),
        ({"then": [{"wait": 1, "set": {LAMP: "on"}}]}, "cannot be one step"),
        ({"then": ["wait"]}, "is not a step"),
        ({"then": [{"within": 3}]}, "nothing to do"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(tmp_path, fields, cause):
    with pytest.raises(CallsiteError, match=f"line 2: .*{cause}"):
        read_scenarios(write_scenarios(tmp_path, LAMP_ON, LAMP_ON | {"id": "b"} | fields))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"expect": {"light.desk_lmp": "on"}}, f'Did you mean "{LAMP}"'),
        ({"expect": {LAMP: {"brightness": 9}}}, 'Did you mean "brightness_pct"'),
        ({"setup": {LAMP: "Off"}}, 'Did you mean "off"'),
        ({"expect": {"binary_sensor.patio_door": ["on", "ajar"]}}, "Choose from: on, off"),
        ({"expect": {LAMP: {"brightness_pct": "35%"}}}, "Give a number, with no unit"),
        ({"expect": {LAMP: {"color_name": "gren"}}}, 'Did you mean "green"'),
        ({"expect": {"media_player.kitchen_speaker": {"volume_level": 40}}}, "from 0 to 1"),
        ({"expect": {"climate.living_room": "on"}}, 'is never "on"'),
        ({"hear": {"a/#": None}}, "wildcard"),
    ],
)
async def test_what_the_home_lacks_is_an_error_and_not_a_failure(tmp_path, fields, cause):
    (scenario,) = read_scenarios(write_scenarios(tmp_path, LAMP_ON | fields))
    with pytest.raises(CallsiteError, match=f"line 1: .*{cause}"):
        Rig(tmp_path).world.validate(scenario)


def test_choosing_by_id_group_or_pattern(tmp_path):
    scenarios = read_scenarios(write_scenarios(tmp_path, LAMP_ON, LAMP_ON | {"id": "b", "group": "direct"}))
    assert [[each.id for each in choose(scenarios, [name])] for name in ("direct", "l*")] == [["b"], ["lamp"]]
    with pytest.raises(CallsiteError, match='Did you mean "direct"'):
        choose(scenarios, ["drect"])
