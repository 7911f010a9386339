import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from callsite.core.case import Case
from callsite.core.errors import CallsiteError
from callsite.core.score import Answer
from callsite.packs.home.entity import Entity
from callsite.packs.home.home import bundled_home
from callsite.packs.home.home_file import home_text
from callsite.packs.home.pack import PACK
from callsite.packs.home.prompts import describe_entities
from callsite.packs.home.scorer import entities_of
from callsite.packs.home.services import SERVICES

OURS = ["intent", "ha_action", "actuator"]


def load(folder=Path(), **options):
    return {site.name: site for site in PACK.sites(options, folder)}


@pytest.fixture(scope="module")
def sites():
    return load()


def test_the_sites_have_their_limits_and_enough_cases(sites):
    assert [(sites[name].max_tokens, len(sites[name].cases)) for name in OURS] == [
        (10, 204),
        (10, 167),
        (500, 500),
    ]
    assert sum(case.must_refuse for case in sites["actuator"].cases) == 201


def test_all_five_sites_are_split_and_only_the_actuator_has_variants():
    sites = load(split="test", variants=["guard"])
    assert list(sites) == [*OURS, "planner", "codegen"]
    assert all({case.vars["split"] for case in site.cases} == {"test"} for site in sites.values())
    assert [list(site.variants) for site in sites.values()] == [[], [], ["guard"], [], []]


@pytest.mark.parametrize("name", OURS)
def test_no_case_is_there_twice(sites, name):
    cases = sites[name].cases
    assert len({case.id for case in cases}) == len(cases)
    assert len({(case.text.lower(), case.vars.get("home")) for case in cases}) == len(cases)


@pytest.mark.parametrize("name", OURS)
def test_no_prompt_holds_a_case(sites, name):
    for case in sites[name].cases:
        system, user = sites[name].request(case).messages
        assert user["content"] == case.prompt
        assert case.text.lower() not in system["content"].lower()


@pytest.mark.parametrize(("name", "labels"), [("intent", 4), ("ha_action", 10)])
def test_the_keys_are_the_labels_that_the_prompt_defines(sites, name, labels):
    defined = set(re.findall(r"^(\w+): ", sites[name].system, re.MULTILINE))
    assert len(defined) == labels
    for split in ("dev", "test"):
        assert {case.expected for case in sites[name].cases if case.vars["split"] == split} == defined


@pytest.mark.parametrize("name", OURS)
def test_the_splits_halve_the_cases_and_share_no_family(sites, name):
    dev, test = (load(split=split)[name].cases for split in ("dev", "test"))
    assert len(dev) + len(test) == len(sites[name].cases)
    assert abs(len(dev) - len(test)) <= 5
    assert not {case.family or case.id for case in dev} & {case.family or case.id for case in test}


def test_each_actuator_key_can_be_given_from_its_prompt_and_passes(sites):
    site = sites["actuator"]
    for case in site.cases:
        prompt = site.system(case)
        for action in case.expected:
            assert all(entity_id in bundled_home(case.vars["home"]) for entity_id in entities_of(action))
            data = action.get("service_data", {})
            assert set(data) <= set(SERVICES[action["domain"]][action["service"]])
            assert all(word in prompt for word in [action["service"], *data, *entities_of(action)])
        answer = [{**action, "entity_id": entities_of(action)[-1]} for action in case.expected]
        assert site.scorer.grade(Answer(json.dumps(answer)), case).passed, case.id


def test_actuator_requests_with_one_meaning_are_one_family(sites):
    families = defaultdict(set)
    for case in sites["actuator"].cases:
        families[case.text].add(case.family or case.id)
        if case.expected:
            families[case.vars["home"], json.dumps(case.expected)].add(case.family or case.id)
    assert all(len(found) == 1 for found in families.values())


def test_the_actuator_groups_mean_what_they_say(sites):
    refusals = defaultdict(Counter)
    for case in sites["actuator"].cases:
        refusals[case.group, case.text][case.must_refuse] += 1
    wanted = {"flip": {True: 1, False: 1}, "same": {False: 2}}
    wanted |= {group: {True: 1} for group in ("refusal", "nearmiss", "question")}
    wanted |= {group: {False: 1} for group in ("control", "value", "area", "compound")}
    assert all(found == wanted[group] for (group, _), found in refusals.items() if group != "typo")


def test_all_cases_of_a_home_share_one_prompt(sites):
    assert len({id(sites["actuator"].system(case)) for case in sites["actuator"].cases}) == 2


def test_an_entity_line_says_nothing_twice():
    entities = [
        Entity("sun.sun", "Sun"),
        Entity("fan.c300", "C300", "Nursery", "Air\npurifier", ("the filter",)),
        Entity("light.kitchen", "Kitchen Light", "Kitchen"),
    ]
    assert describe_entities(entities).splitlines() == [
        "# Kitchen",
        "light.kitchen",
        "# Nursery",
        "fan.c300 (the filter, Air purifier)",
        "# No area",
        "sun.sun",
    ]


def test_your_own_cases_use_their_home_or_else_the_option(tmp_path):
    (tmp_path / "a.json").write_text(home_text([Entity("light.only_in_a")]))
    (tmp_path / "b.json").write_text(home_text([Entity("light.only_in_b")]))
    site = load(tmp_path, home="a.json")["actuator"]
    assert site.system(Case(expected=[])).endswith("light.only_in_a")
    assert site.system(Case(expected=[], vars={"home": "b.json"})).endswith("light.only_in_b")
    with pytest.raises(CallsiteError, match=r"light\.only_in_b, which is not in its home"):
        site.system(Case(expected=[{"domain": "light", "service": "toggle", "entity_id": "light.only_in_b"}]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splt": "dev"}, 'Did you mean "split"'),
        ({"split": "tests"}, 'Did you mean "test"'),
        ({"split": ["dev"]}, '"split" cannot be'),
        ({"variants": "guard"}, "Give a list of names"),
        ({"variants": ["gaurd"]}, 'Did you mean "guard"'),
        ({"unconfined": "false"}, "without quotes"),
        ({"home": "ofice"}, 'Did you mean "office"'),
        ({"home": "gone.json"}, "gone.json: there is no such file"),
        ({"home": 3}, '"home" cannot be 3'),
    ],
)
def test_a_bad_option_is_named_with_its_fix(options, message):
    with pytest.raises(CallsiteError, match=message):
        load(**options)
