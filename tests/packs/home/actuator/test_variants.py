import json

import jsonschema
import pytest

from callsite.core.case import Case
from callsite.core.errors import CallsiteError
from callsite.core.score import Answer
from callsite.core.site import Site
from callsite.packs.home.actuator.variants import actuator_variants
from callsite.packs.home.home import bundled_home

HOME = bundled_home("household")
ON = {"domain": "light", "service": "turn_on", "entity_id": "light.kitchen"}
CASE = Case(prompt="turn on the kitchen light")


def site(name):
    variants = actuator_variants(lambda case: HOME, [name])
    return Site(name="actuator", cases=[], scorer="actions", system="plain", variants=variants).with_variant(
        name
    )


def accepts(name, case, answer):
    return jsonschema.Draft202012Validator(site(name).request(case).json_schema).is_valid(answer)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shortlist+gaurd", '"gaurd" is unknown. Did you mean "guard"?'),
        ("", "Choose from: shortlist, constrained, guard."),
        ("guard+shortlist", 'Write "shortlist+guard".'),
        ("guard+guard", 'Write "guard".'),
    ],
)
def test_a_bad_name_says_how_to_fix_it(name, message):
    with pytest.raises(CallsiteError) as error:
        site(name)
    assert message in str(error.value)


def test_with_no_shortlist_the_guard_changes_no_request_so_it_costs_no_calls():
    assert site("constrained+guard").request(CASE) == site("constrained").request(CASE)
    assert site("guard").request(CASE).messages[0]["content"] == "plain"


def test_a_guarded_shortlist_offers_nothing_that_the_guard_would_drop():
    case = Case(prompt="lock the filing cabinet")
    lock = [{"domain": "lock", "service": "lock", "entity_id": "lock.front_door"}]
    assert accepts("shortlist+constrained", case, lock)
    assert not accepts("shortlist+constrained+guard", case, lock)
    assert site("shortlist+guard").request(case).messages[-1]["content"].startswith("No devices.")


def test_only_the_last_message_varies_and_it_ends_with_the_request():
    one = site("shortlist").request(CASE).messages
    other = site("shortlist").request(Case(prompt="TV off")).messages
    assert one[:-1] == other[:-1]
    assert (
        one[-1]["content"] == "light.kitchen (Shelly Dimmer 2): turn_on\nRequest: turn on the kitchen light"
    )
    assert other[-1]["content"] == "media_player.living_room_tv (OLED55C3): turn_off\nRequest: TV off"


@pytest.mark.parametrize(
    ("said", "listed"),
    [
        ("turn the kitchen speaker down", "media_player.kitchen_speaker (Sonos One): volume_down"),
        ("garage door to 30%", "cover.garage_door (ratgdo): set_cover_position(position)"),
        ("is the garage door open?", "Similar: cover.garage_door (ratgdo)"),
        ("start the gizmo", "No devices."),
    ],
)
def test_the_prompt_offers_the_services_that_the_request_could_mean(said, listed):
    assert (
        site("shortlist").request(Case(prompt=said)).messages[-1]["content"] == f"{listed}\nRequest: {said}"
    )


def test_the_shortlist_holds_both_entries_of_one_device_and_none_of_its_namesakes():
    listed = [entity.entity_id for entity in HOME.shortlist("turn off the TV")]
    assert listed == ["media_player.living_room_tv", "media_player.oled55c3"]


@pytest.mark.parametrize(
    ("answer", "valid"),
    [
        ([], True),
        ([ON], True),
        ([ON | {"service_data": {"brightness_pct": 30}}], True),
        ([ON | {"service_data": {"brightness_pct": 300}}], False),
        ([ON | {"service": "unlock"}], False),
        ([ON | {"entity_id": "light.invented"}], False),
        ([ON | {"entity_id": "lock.front_door"}], False),
    ],
)
@pytest.mark.parametrize("name", ["constrained", "shortlist+constrained"])
def test_the_schema_allows_real_calls_and_refusal(name, answer, valid):
    assert accepts(name, CASE, answer) is valid


def test_with_a_shortlist_the_schema_allows_only_what_is_on_it():
    porch = [ON | {"entity_id": "light.porch"}]
    assert accepts("constrained", CASE, porch)
    assert not accepts("shortlist+constrained", CASE, porch)
    assert accepts("shortlist+constrained", Case(prompt="start the gizmo"), [])
    assert not accepts("shortlist+constrained", Case(prompt="start the gizmo"), [ON])


def test_the_guard_rewrites_an_answer_to_what_it_lets_through():
    wrong = ON | {"entity_id": "light.porch"}
    guarded = site("guard").postprocess
    assert json.loads(guarded(Answer(f"```json\n{json.dumps([wrong, ON, 7])}\n```"), CASE)) == [ON]
    assert guarded(Answer(json.dumps([wrong])), CASE) == "[]"


def test_a_lone_action_is_guarded_too():
    guarded = site("guard").postprocess
    assert json.loads(guarded(Answer(json.dumps(ON)), CASE)) == [ON]
    assert guarded(Answer(json.dumps(ON | {"entity_id": "light.porch"})), CASE) == "[]"


@pytest.mark.parametrize("answer", ["", "Done!", "[1]", "[]"])
def test_an_answer_with_no_action_is_not_made_a_refusal(answer):
    assert site("guard").postprocess(Answer(answer), CASE) == answer


@pytest.mark.parametrize(
    "answer",
    [json.dumps([ON, ON])[:-9], json.dumps({"actions": [ON]}), '[{"service": "light.turn_on"}]'],
)
def test_calls_that_cannot_be_checked_are_withheld(answer):
    assert site("guard").postprocess(Answer(answer), CASE).startswith("The guard withheld")
