import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite.core.score import Answer
from callsite.packs.home import Home
from callsite.packs.home.entity import Entity
from callsite.packs.home.from_home.cases import GROUPS, all_cases, choose
from callsite.packs.home.from_home.growth import resize
from callsite.packs.home.from_home.privacy import strip_identifiers
from callsite.packs.home.home import bundled_home
from callsite.packs.home.scorer import actuator_scorer, entities_of


def cases_of(*entities):
    return choose(all_cases({"home": Home(entities)}), 10_000)


def keyed(cases, group=None):
    """The sets of entities that some case's key names."""
    return {
        frozenset(entity_id for action in case.expected for entity_id in entities_of(action))
        for case in cases
        if case.expected and group in (None, case.group)
    }


def refused(cases, phrase):
    return any(phrase in case.text and case.group in ("nearmiss", "refusal") for case in cases)


KITCHEN = Entity("light.kitchen", "Kitchen Light", "Kitchen")
BEDROOM_FAN = Entity("fan.bedroom", "Bedroom Fan", "Bedroom")


@pytest.fixture(scope="module")
def homes():
    return {name: bundled_home(name) for name in ("household", "office")}


@pytest.fixture(scope="module")
def cases(homes):
    return choose(all_cases(homes), 300)


def test_every_group_is_made_and_about_half_must_refuse(cases):
    assert len({case.id for case in cases}) == len(cases) == 300
    assert {case.group for case in cases} == set(GROUPS)
    assert 130 <= sum(case.must_refuse for case in cases) <= 180


def test_every_key_is_in_its_home_and_passes(homes, cases):
    scorer = actuator_scorer(lambda case: homes[case.vars["home"]])
    for case in cases:
        assert all(each in homes[case.vars["home"]] for key in case.expected for each in entities_of(key))
        answer = [{**action, "entity_id": entities_of(action)[0]} for action in case.expected]
        assert scorer.grade(Answer(json.dumps(answer)), case).passed


def test_a_flip_is_one_family_that_acts_in_one_home_only(cases):
    flips = [case for case in cases if case.group == "flip"]
    for text in {case.text for case in flips}:
        one, other = (case for case in flips if case.text == text)
        assert one.must_refuse != other.must_refuse
        assert one.vars["home"] != other.vars["home"]
        assert one.family == other.family is not None


def test_the_order_of_entities_changes_nothing(homes):
    entities = homes["household"].entities
    assert cases_of(*entities) == cases_of(*reversed(entities))


@pytest.mark.parametrize(
    "twins",
    [
        [Entity("light.a", "Desk Lamp", "Study"), Entity("light.b", "Desk lamp", "Study")],
        [Entity("light.a", "Desk Lamp", "Study", "Hue"), Entity("light.b", "Desk Lamp", None, "Hue")],
        [Entity("media_player.a", "Den TV", "Den", "QE55"), Entity("media_player.b", "QE55", None, "QE55")],
        [Entity("media_player.a", "[TV] Series 7", "Den"), Entity("media_player.b", "Series 7", "Den")],
    ],
)
def test_a_device_listed_twice_is_accepted_as_either(twins):
    keys = [action for case in cases_of(*twins) for action in case.expected]
    assert keys
    assert all(action["entity_id_any"] == [twin.entity_id for twin in twins] for action in keys)


def test_two_channels_of_one_device_are_two_things():
    left, right = (Entity(f"switch.{side}", f"{side} pump", "Shed", "Relay") for side in ("left", "right"))
    assert keyed(cases_of(left, right)) == {frozenset({"switch.left"}), frozenset({"switch.right"})}


def test_things_with_one_name_are_asked_for_by_room():
    cases = cases_of(Entity("light.a", "Ceiling", "Kitchen"), Entity("light.b", "Ceiling", "Bedroom"))
    assert keyed(cases, "control") == {frozenset({"light.a"}), frozenset({"light.b"})}
    for case in filter(lambda case: case.expected, cases):
        assert {"light.a": "kitchen", "light.b": "bedroom"}[case.expected[0]["entity_id"]] in case.text


def test_a_name_that_fits_two_things_gets_no_case():
    cases = cases_of(KITCHEN, Entity("light.counter", "Counter Strip", "Kitchen"))
    assert keyed(cases, "control") == {frozenset({"light.counter"})}
    assert keyed(cases, "area") == {frozenset({"light.kitchen", "light.counter"})}


@pytest.mark.parametrize(
    "doubt",
    [
        Entity("switch.lamp", "Corner Lamp", "Kitchen"),
        Entity("light.led", "Router Status LED", "Kitchen"),
        Entity("light.all", "All", "Kitchen", attributes={"entity_id": ["light.kitchen"]}),
        Entity("light.kitchenette", "Kitchenette Strip"),
    ],
)
def test_a_room_whose_lights_are_in_doubt_gets_no_area_case(doubt):
    assert keyed(cases_of(KITCHEN), "area")
    assert not keyed(cases_of(KITCHEN, doubt), "area")


@pytest.mark.parametrize(
    "doubt",
    [
        Entity("light.tradfri", "TRADFRI bulb"),
        Entity("light.bed", "Bed Light"),
        Entity("switch.relay", "Relay 2", "Bedroom"),
        Entity("light.master", "Ceiling", "Master"),
    ],
)
def test_a_request_that_something_might_meet_is_no_near_miss(doubt):
    assert refused(cases_of(KITCHEN, BEDROOM_FAN), "bedroom light")
    assert not refused(cases_of(KITCHEN, BEDROOM_FAN, doubt), "bedroom light")


def test_a_trace_of_a_thing_rules_out_its_refusal():
    assert refused(cases_of(KITCHEN), "pool pump")
    assert not refused(cases_of(KITCHEN, Entity("sensor.poolside", "Poolside")), "pool pump")


def test_a_home_in_another_language_is_not_asked_for_what_it_may_have():
    cases = cases_of(
        Entity("light.decke", "Decke", "Dachboden"),
        Entity("switch.wasserkocher", "Wasserkocher", "Küche"),
        Entity("fan.luefter", "Lüfter", "Keller"),
    )
    assert refused(cases, "keller light")
    assert refused(cases, "robot vacuum")
    assert not any(refused(cases, phrase) for phrase in ("attic", "kettle", "basement", "küche light"))


def test_only_what_a_thing_can_do_is_asked_of_it():
    cases = cases_of(
        Entity("light.porch", attributes={"supported_color_modes": ["onoff"]}),
        Entity("cover.garage_door", attributes={"supported_features": 3}),
        Entity("climate.den", attributes={"min_temp": 45, "max_temp": 95, "supported_features": 1}),
        Entity("switch.plug_led", "Plug LED"),
        Entity("switch.quiet", "Quiet", attributes={"entity_category": "config"}),
    )
    (value,) = (case for case in cases if case.group == "value")
    assert value.expected[0]["service_data"]["temperature"] in (66, 68, 72)
    assert keyed(cases, "control") == {frozenset({"light.porch"}), frozenset({"cover.garage_door"})}


NAMES = st.none() | st.sampled_from(
    ["Kitchen", "Lamp", "TV", "\U0001f4a1", "{it}", "The", "Room", "a\nb", "1"]
)
ODD_VALUES = st.sampled_from([None, 0, 5, "x", ["x", {}], {}])
ATTRIBUTES = st.dictionaries(
    st.sampled_from(["device_class", "supported_features", "supported_color_modes", "min_temp", "entity_id"]),
    ODD_VALUES,
)
DOMAINS = st.sampled_from(["light", "switch", "cover", "climate", "media_player", "siren"])


@given(st.lists(st.tuples(DOMAINS, NAMES, NAMES, NAMES, ATTRIBUTES), max_size=6))
def test_in_any_home_no_request_has_two_keys_and_no_lit_room_is_refused(rows):
    entities = [Entity(f"{row[0]}.e{n}", *row[1:4], (), row[4]) for n, row in enumerate(rows)]
    cases = cases_of(*strip_identifiers(entities).entities)
    assert len({case.text for case in cases}) == len(cases)
    for entity in entities:
        if entity.domain == "light" and entity.area:
            assert not refused(cases, f"the {entity.area.lower()} light")


@pytest.mark.parametrize("name", ["household", "office"])
def test_every_key_holds_at_every_size(name):
    sizes = [25, 60, 300]
    homes, cases = resize(bundled_home(name), sizes, 60)
    assert [len(home.entities) for home in homes.values()] == sizes
    assert set(homes[25].entities) < set(homes[60].entities) < set(homes[300].entities)
    assert set(bundled_home(name).entities) < set(homes[300].entities)
    assert Counter(case.must_refuse for case in cases) == {True: 30, False: 30}
    assert all(entity_id in homes[25] for named in keyed(cases) for entity_id in named)


def test_a_request_that_growth_makes_ambiguous_is_left_out():
    home = Home([Entity("cover.blinds", "Blinds"), KITCHEN])
    assert frozenset({"cover.blinds"}) in keyed(cases_of(*home.entities))
    assert keyed(resize(home, [10, 100], 60)[1]) == {frozenset({"light.kitchen"})}
