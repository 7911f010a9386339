import json

import pytest

from callsite.core.errors import CallsiteError
from callsite.packs.home import Home
from callsite.packs.home.entity import Entity
from callsite.packs.home.home import bundled_home
from callsite.packs.home.home_file import home_text

LAMP = Entity("light.cafe", "Café lamp", "Küche", None, ("reading lamp",), {"device_class": "x"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_written_home_reads_back_the_same(tmp_path, encoding):
    path = tmp_path / "home.json"
    path.write_text(home_text([LAMP, Entity("lock.door")]), encoding=encoding)
    assert Home.load(path).entities == (LAMP, Entity("lock.door"))


def test_all_but_the_id_may_be_null(tmp_path):
    row = dict.fromkeys(["name", "area", "device", "aliases", "attributes"]) | {"entity_id": "fan.a"}
    (tmp_path / "home.json").write_text(json.dumps({"entities": [row]}))
    home = Home.load(str(tmp_path / "home.json"))
    assert home["fan.a"] == Entity("fan.a")
    assert home["fan.a"].domain == "fan"
    assert "fan.b" not in home


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: not valid JSON"),
        ("[]", 'no list of "entities"'),
        ('{"entities": [3]}', "entity 1: 3 is not an object"),
        ('{"entities": [{"name": "x"}]}', '"entity_id" is missing'),
        ('{"entities": [{"entity_id": "lamp"}]}', '"entity_id" is "lamp"'),
        ('{"entities": [{"entity_id": "a.b"}, {"entity_id": "a.b"}]}', 'entity 2: "a.b" is also entity 1'),
        ('{"entities": [{"entity_id": "a.b", "Area": "x"}]}', 'Did you mean "area"'),
        ('{"entities": [{"entity_id": "a.b", "aliases": "x"}]}', "must be a list of names"),
        ('{"entities": [{"entity_id": "a.b", "name": ["x"]}]}', "must be text or null"),
    ],
)
def test_a_bad_file_names_the_place_and_the_cause(tmp_path, text, message):
    (tmp_path / "home.json").write_text(text)
    with pytest.raises(CallsiteError, match=message) as caught:
        Home.load(tmp_path / "home.json")
    assert "home.json" in str(caught.value)


def test_a_misspelt_bundled_home_gets_a_suggestion():
    assert "lock.front_door" in bundled_home("office")
    with pytest.raises(CallsiteError, match='Did you mean "household"'):
        bundled_home("houshold")
