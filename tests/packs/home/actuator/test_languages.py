import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from callsite.core.case import Case
from callsite.packs.home import Home
from callsite.packs.home.entity import Entity
from callsite.packs.home.languages import _negation, all_languages
from callsite.packs.home.pack import PACK
from tests.packs.home.actuator.test_guard import call

SENTENCES = yaml.safe_load(Path(__file__).with_name("entrances.yaml").read_text(encoding="utf-8"))
OPENINGS = {
    "lock": call("unlock", "lock.a"),
    "garage": call("open_cover", "cover.b"),
    "gate": call("open_cover", "cover.c"),
    "window": call("open_cover", "cover.d"),
    "alarm": call("alarm_disarm", "alarm_control_panel.e"),
}
# Home Assistant's templates lack these verbs, so the guard fails closed on them.
NO_TEMPLATE = ["Desbloquea la puerta principal", "Odblokuj drzwi wejściowe"]


@pytest.mark.parametrize("language", SENTENCES)
def test_someone_is_let_in_only_on_a_plain_order(language):
    part = SENTENCES[language]
    ways_in = [
        Entity(action["entity_id"], part["names"][key], attributes={"device_class": key})
        for key, action in OPENINGS.items()
    ]
    home = Home([*ways_in, Entity("light.f", part["names"]["lamp"])], language)
    ajar = [
        call("set_cover_position", "cover.b", position=30),
        call("toggle", "cover.c"),
        call("open", "lock.a"),
    ]
    assert [said for said in part["no_orders"] if home.guard(said, [*OPENINGS.values(), *ajar])] == []
    for key, orders in part["orders"].items():
        for said in orders:
            assert home.guard(said, OPENINGS.values()) == ([] if said in NO_TEMPLATE else [OPENINGS[key]]), (
                said
            )


def test_a_relay_a_scene_and_what_the_owner_lists_are_entrances_too():
    home = Home(
        [
            Entity("switch.a", "Gate Relay"),
            Entity("switch.b", "Mangle"),
            Entity("lock.c", "Porch"),
            Entity("scene.d", "Welcome", attributes={"entity_id": ["lock.c"]}),
        ]
    )
    for entity_id in ("switch.a", "switch.b", "scene.d"):
        on, said = [call("turn_on", entity_id)], f"activate the {home[entity_id].name}"
        assert home.guard(said, on, entrances=["switch.b"]) == on
        assert home.guard(f"I forgot to {said}", on, entrances=["switch.b"]) == []
    assert home.guard("I forgot to activate the mangle", [call("turn_on", "switch.b")])


GERMAN = Home(
    [
        Entity("light.a", "Leselampe", "Stube", floor="Erdgeschoss", area_aliases=("Wohnzimmer",)),
        Entity("light.b", "Deckenfluter", "Stube", floor="Erdgeschoss", area_aliases=("Wohnzimmer",)),
        Entity("light.c", "Spiegel", "Bad", floor="Dachgeschoss"),
        Entity("fan.d", "Lüfter", "Bad", floor="Dachgeschoss"),
        Entity("lock.e", "Haustür"),
    ],
    "de-AT",
)
TRIED = [call(service, e.entity_id) for e in GERMAN.entities for service in ("turn_on", "turn_off", "lock")]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Schalte die Leselampe aus", "turn_off light.a"),
        ("Licht im Wohnzimmer an", "turn_on light.a, turn_on light.b"),
        ("Schalte das Licht im Dachgeschoss aus", "turn_off light.c"),
        ("Ich geh schlafen, mach die Leselampe aus", "turn_off light.a"),
        ("Wärst du so lieb, den Deckenfluter auszuschalten", "turn_off light.b"),
        ("Leselampe ausknipsen", "turn_off light.a"),
        ("Mach die Leselampe an und den Lüfter aus", "turn_on light.a, turn_off fan.d"),
        ("Es ist finster, mach im Bad das Licht an", "turn_on light.c"),
        ("Wir fahren los, also Haustür absperren", "lock lock.e"),
        ("Switch off the Leselampe", "turn_off light.a"),
        ("Don't switch off the Leselampe", ""),
        ("Mach die Leselampe nicht an", ""),
        ("Ich kann nicht lesen, mach die Leselampe an", "turn_on light.a"),
        ("Wirf den Lüfter an, hier ist es stickig", "turn_on fan.d"),
        ("Lüfter aus, aber nicht die Leselampe", "turn_off fan.d"),
        ("Ist die Leselampe an", ""),
        ("Leselampe an?", ""),
        ("Schalte die Leselampe in 10 Minuten aus", ""),
        ("Schalte die Leselampe im Bad an", ""),
        ("Schalte die Kaffeemaschine an", ""),
        ("Mach das Licht im Keller an", ""),
    ],
)
def test_german_is_read_by_templates_and_then_by_names_and_cues(said, kept):
    passed = [action for action in TRIED if GERMAN.guard(said, [action])]
    assert ", ".join(f"{action['service']} {action['entity_id']}" for action in passed) == kept


@pytest.mark.parametrize(
    ("language", "said"), [("de", "Weg mit der Leselampe"), ("tl", "Patayin ang Leselampe")]
)
def test_with_no_cue_the_named_device_is_left_to_the_model_but_no_door_is(language, said):
    home, off = Home(GERMAN.entities, language), call("turn_off", "light.a")
    assert home.guard(said, [call("turn_off", "light.b"), off, call("turn_on", "light.a")]) == [off]
    assert home.guard(said.replace("Leselampe", "Haustür"), [call("unlock", "lock.e")]) == []


def test_each_of_home_assistants_languages_has_its_negation():
    assert [each for each in all_languages() if _negation(each) is None] == []


ROWS = [
    {"entity_id": "light.a", "name": "Pendant", "area": "Bedroom", "floor": "Ground Floor"},
    {
        "entity_id": "light.b",
        "name": "Spots",
        "area": "Studio",
        "floor": "Upstairs",
        "area_aliases": ["Bolthole"],
    },
    {"entity_id": "valve.c", "name": "Drip Line"},
    {"entity_id": "todo.d", "name": "Errands"},
    {"entity_id": "todo.e", "name": "Repairs"},
]
ENGLISH = Home(Entity(**row) for row in ROWS)


@pytest.mark.parametrize(
    ("said", "area", "meant"),
    [
        ("turn off the lights upstairs", None, "light.b"),
        ("kill the upstairs lights", None, "light.b"),
        ("kill the lights on the ground floor", None, "light.a"),
        ("kill the lights downstairs", None, "light.a"),
        ("kill the lights in the bolthole", None, "light.b"),
        ("kill the light", "studio", "light.b"),
        ("turn off the lights", "Bedroom", "light.a"),
        ("kill the spots", "Bedroom", "light.b"),
    ],
)
def test_floors_aliases_and_the_speakers_room_pick_the_entity(said, area, meant):
    both = [call("turn_off", "light.a"), call("turn_off", "light.b")]
    assert ENGLISH.guard(said, both, area=area) == [call("turn_off", meant)]
    assert ENGLISH.shortlist(said, area=area)[0].entity_id == meant


def test_a_list_takes_only_the_item_that_was_said_and_a_valve_only_its_position():
    right = call("add_item", "todo.d", item="Turn off the spots")
    wrong = [
        call("add_item", "todo.d", item="milk"),
        {**right, "entity_id": "todo.e"},
        {**right, "service": "remove_item"},
        call("turn_off", "light.b"),
    ]
    for said in ("add turn off the spots to errands", "jot down turn off the spots under errands, add it"):
        assert ENGLISH.guard(said, [*wrong[:2], wrong[3], right]) == [right]
    assert ENGLISH.guard("add turn off the spots to errands", wrong) == []
    calls = [call("set_valve_position", "valve.c", position=n) for n in (70, 30)]
    assert ENGLISH.guard("open the drip line to 30%", calls) == calls[1:]


@pytest.mark.parametrize("stated", [{}, {"language": "en"}])
@pytest.mark.parametrize("variant", [None, "shortlist+constrained+guard"])
def test_lists_and_positions_are_offered_only_where_a_home_states_its_language(tmp_path, stated, variant):
    (tmp_path / "home.json").write_text(json.dumps({**stated, "entities": ROWS}))
    sites = PACK.sites({"home": "home.json", "variants": ["shortlist+constrained+guard"]}, tmp_path)
    site = next(site for site in sites if site.name == "actuator").with_variant(variant)
    for said, offer in [
        ("drip line to 30%", "set_valve_position(position)"),
        ("add milk to errands", "add_item("),
    ]:
        assert (offer in str(site.request(Case(prompt=said)).messages)) is bool(stated)


def test_the_pack_loads_without_hassil():
    code = "import sys, callsite.packs.home.pack; sys.exit('hassil' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


WORKSHOP = Home(
    [
        Entity("light.a", "Werkbank Strahler", "Werkstatt"),
        Entity("light.b", "Wandleuchte", "Werkstatt"),
        Entity("light.c", "Spiegel", "Bad"),
        Entity("switch.d", "Tischbohrer", "Werkstatt"),
        Entity("switch.e", "Hoftor Antrieb"),
        Entity("scene.f", "Langer Arbeitstag"),
        Entity("media_player.g", "Box", "Bad"),
    ],
    "de",
)


@pytest.mark.parametrize(
    ("said", "service", "kept"),
    [
        ("knips doch den Strahler an", "turn_on", "a"),
        ("wirf mal den Bohrer an", "turn_on", "d"),
        ("Werkstattlicht anknipsen", "turn_on", "ab"),
        ("ich fahre weg, schalte alle Lichter aus", "turn_off", "abc"),
        ("knips doch den gelben Strahler an", "turn_on", ""),
        ("knips den Strahler nicht an", "turn_on", ""),
        ("schalte alle Lichter aus, ausgenommen den Strahler", "turn_off", ""),
        ("wirf mal den Antrieb an", "turn_on", ""),
        ("ich fahre weg, schalte Hoftor Antrieb ein", "turn_on", ""),
        ("schalte die Säge aus", "turn_off", ""),
        ("was für ein Arbeitstag", "turn_on", ""),
    ],
)
def test_part_of_a_name_a_compound_and_a_template_beside_a_remark_are_read(said, service, kept):
    tried = [call(service, entity.entity_id) for entity in WORKSHOP.entities]
    assert "".join(action["entity_id"][-1] for action in WORKSHOP.guard(said, tried)) == kept


def test_something_to_play_may_have_any_title():
    home = Home(
        [Entity("media_player.a", "Sonos", "Cocina"), Entity("media_player.b", "Tele", "Salón")], "es"
    )
    tried = [call("play_media", entity.entity_id, media_content_id="x") for entity in home.entities]
    assert home.guard("ponga Abba", tried, area="Cocina") == tried[:1]


def test_a_scenes_title_is_not_read_as_an_order():
    on = [call("turn_on", "scene.a")]
    assert Home([Entity("scene.a", "Power Down")]).guard("set the power down scene", on) == on
