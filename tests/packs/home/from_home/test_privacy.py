import pytest

from callsite.packs.home.entity import Entity
from callsite.packs.home.from_home.privacy import strip_identifiers
from callsite.packs.home.home import bundled_home


@pytest.mark.parametrize(
    ("identifier", "in_id"),
    [
        ("192.168.1.23", "192_168_1_23"),
        ("A4:C1:38:0B:22:9F", "a4_c1_38_0b_22_9f"),
        ("0x00158d0001a2b3c4", "0x00158d0001a2b3c4"),
        ("351B6E", "351b6e"),
        ("fe80::1ff:fe23:4567", "fe80_1ff_fe23_4567"),
        ("owner@example.org", "owner_example_org"),
        ("nas.example.com", "nas_example_com"),
        ("rtsp://user:word@cam/live", "rtsp_user_word_cam_live"),
        ("+44 20 7946 0000", "44_20_7946_0000"),
        ("G090LF1174550XYZ", "g090lf1174550xyz"),
        ("123e4567-e89b-12d3-a456-426614174000", "123e4567_e89b_12d3_a456_426614174000"),
    ],
)
def test_an_identifier_is_masked_wherever_it_stands(identifier, in_id):
    text = f"Lamp {identifier}"
    home = strip_identifiers([Entity(f"light.lamp_{in_id}", text, text, text, (text,))])
    assert home.entities == (Entity("light.lamp_id1", *["Lamp id1"] * 3, ("Lamp id1",)),)


def test_things_that_differ_only_by_an_identifier_stay_apart():
    bulbs = [Entity(f"light.wiz_{tail}", f"WiZ {tail.upper()}") for tail in ("2f982a", "351b6e")]
    home = strip_identifiers([*bulbs, Entity("light.wiz_id1")])
    assert [(entity.entity_id, entity.name) for entity in home.entities] == [
        ("light.wiz_id1_2", "WiZ id1"),
        ("light.wiz_id2", "WiZ id2"),
        ("light.wiz_id1", None),
    ]


def test_people_are_dropped_and_their_names_masked():
    home = strip_identifiers(
        [
            Entity("person.zoe", "Zoë"),
            Entity("device_tracker.phone"),
            Entity("zone.work", attributes={"latitude": 1.5}),
            Entity("light.zoes_lamp", "Zoë Lamp", "Kid's Room"),
            Entity("switch.desk_quux", "Desk", "Quux\u2019s Office"),
        ]
    )
    assert home.entities == (
        Entity("light.person1s_lamp", "person1 Lamp", "Kid's Room"),
        Entity("switch.desk_person2", "Desk", "person2\u2019s Office"),
    )


def test_only_attributes_that_describe_the_device_are_kept():
    attributes = {"device_class": "tv", "ssid": "Blue Door", "access_token": "x", "media_title": "y"}
    home = strip_identifiers([Entity("media_player.a", "TV on Blue Door", attributes=attributes)])
    assert home.entities == (Entity("media_player.a", "TV on id1", attributes={"device_class": "tv"}),)


@pytest.mark.parametrize("name", ["household", "office"])
def test_model_numbers_and_plain_names_are_left_alone(name):
    entities = bundled_home(name).entities
    assert strip_identifiers(entities).entities == entities


@pytest.mark.parametrize(
    ("person", "name", "masked"),
    [
        ("Anna", "AnnasMacBook", "person1sMacBook"),
        ("Anna", "LampAnna", "Lampperson1"),
        ("Anna", "Savannah Annals", "Savannah Annals"),
        ("Müller", "Mueller porch light", "person1 porch light"),
        ("李明", "李明的灯", "person1的灯"),
    ],
)
def test_a_person_is_found_however_the_name_is_joined(person, name, masked):
    home = strip_identifiers([Entity("person.p", person), Entity("light.a", name)])
    assert home["light.a"].name == masked
