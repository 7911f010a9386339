import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite.core.case import Case
from callsite.core.score import Answer
from callsite.scoring.entities import SCORER, read_key


def score(answer, key, question=""):
    return SCORER.grade(Answer(answer), Case(prompt=question, expected=key))


def key(wanted, forbidden):
    return {"must_contain": wanted, "must_not_contain": forbidden}


def test_naming_3_of_14_scores_3_in_14():
    result = score("They are site-1, site-2 and site-14.", [f"site-{n}" for n in range(1, 15)])
    assert (result.passed, result.value) == (False, 3 / 14)
    assert result.reason.startswith('names 3 of 14; lacks "site-3"')


def test_a_forbidden_entity_fails_and_leaves_the_share():
    result = score("Leeds and York", key(["Leeds"], ["York"]))
    assert (result.passed, result.value, result.reason) == (False, 1, 'names "York", which it must not')


def test_spellings_and_repeats_count_once():
    assert score("Gi0/1", [["GigabitEthernet0/1", "Gi0/1"], "eth0", "ETH0"]).value == 0.5


def test_the_longer_of_two_names_is_the_one_named():
    assert score("It is at Leeds North.", key(["Leeds North"], ["Leeds"])).passed
    assert score("It is at Leeds North.", key(["Leeds"], ["Leeds North"])).value == 0


@pytest.mark.parametrize(
    ("entity", "answer"),
    [
        ("VLAN 100", "VLAN 1000"),
        ("VLAN 100", "VLAN 10"),
        ("VLAN 100", "VLANs 1000, 1100 and 10"),
        ("VLAN 100", "VLAN 20 has 100 hosts"),
        ("VLAN 10", "VLAN 20, 10.0.0.0/24"),
        ("active", "inactive"),
        ("active", "non-active"),
        ("active", "It is not active."),
        ("active", "It isn\u2019t **active**."),
        ("active", "It is no longer active"),
        ("active", "is_active"),
        ("10.0.0.1", "10.0.0.10"),
        ("10.0.0.1", "110.0.0.1"),
        ("10.0.0.1", "10.0.0.1.5"),
        ("10.0.0.0/24", "10.0.0.0/25"),
        ("10.0.0.0/2", "10.0.0.0/24"),
        ("10.0.0.0/24", "10.0.0.0"),
        ("10.0.0.1/24", "10.0.0.1/25"),
        ("10.0.0.1/24", "10.0.0.10"),
        ("2001:db8::1", "2001:db8::10"),
        ("2001:db8::1", "2001:db8::1:5"),
        ("aa:bb:cc:00:11:22", "aa:bb:cc:00:11:22:33"),
        ("sw-01", "sw-01-b"),
        ("sw-01", "sw\u201101\u2011b"),
        ("sw-01", "lon-sw-01"),
        ("sw-01", "sw-011"),
        ("sw-01", "sw-01_old"),
        ("Gi0/1", "Gi0/10"),
        ("Gi0/1", "Gi0/1/1"),
        ("Gi0/1", "Gi0/1.100"),
        ("eth0", "eth0:1"),
        ("24", "10.0.0.0/24"),
        ("100", "10.0.100.0"),
        ("100", "1,100"),
        ("100", "100.5"),
        ("100", "-100"),
        ("5", "about .5"),
        ("2", "1. Leeds\n2. York"),
        ("C", "C++"),
        ("Leeds", "~~Leeds~~ York"),
        ("Leeds", "[York](https://example.com/sites/leeds/)"),
    ],
)
def test_a_part_or_a_denial_is_no_naming(entity, answer):
    assert score(answer, [entity]).value == 0


@pytest.mark.parametrize(
    ("entity", "answer"),
    [
        *[
            ("VLAN 100", answer)
            for answer in (
                "vlan 100.",
                "VLAN100",
                "VLAN-100",
                "VLAN\u00a0100",
                "VLAN\u202f100",
                "**VLAN** `100`",
                "VLAN ID: 100",
                "The VLAN is 100.",
                "VLANs 10 (staff), 100 and 200",
            )
        ],
        *[
            ("sw-01", answer)
            for answer in (
                "**SW-01**.",
                "_sw-01_",
                "__sw-01__",
                "|sw-01|active|",
                "sw\u201101",
                "sw\u201301",
                "sw\\-01",
                "sw-01's uplink",
                "sw-01/sw-02",
                "sw-01:eth0",
                "one switch\u2014sw-01\u2014is there",
                '{"name":"sw-01"}',
                "[sw-01](https://example.com/1)",
                "<td>sw-01</td>",
                "设备是sw-01。",
            )
        ],
        ("core_sw", "core\\_sw"),
        ("10.0.0.1", "It is 10.0.0.1."),
        ("10.0.0.1", "`10.0.0.1/24`"),
        ("10.0.0.1", "10.0.0.1:443"),
        ("10.0.0.1/24", "It is 10.0.0.1."),
        ("10.0.0.1/24", "10.0.0.1/24"),
        ("2001:db8::1/64", "2001:db8:0::1"),
        ("2001:db8::1", "2001:0DB8:0:0:0:0:0:1/64"),
        ("Zürich", "ZURICH"),
        ("Leeds", "a Leeds-based router"),
        ("Leeds North", "leeds-north"),
        ("1500", "1,500 bytes"),
        ("1,500,000", "1500000"),
        ("100", "10, 100,200"),
        ("42", "42."),
        ("not found", "Status: not found"),
        ("no-osl-01", "no-osl-01 is the router"),
    ],
)
def test_the_way_it_is_written_does_not_matter(entity, answer):
    assert score(answer, [entity]).passed


WHERE = ("Where is sw-01?", key(["Leeds"], ["York", "Hull"]))
PREMISE = ("Which rack at York holds sw-01?", key(["Leeds"], ["York", "Hull"]))
BOTH = ("", key(["sw-01", "Leeds"], ["York"]))
STATUS = ("Is sw-01 active?", key(["offline"], ["active", "planned"]))
VLAN = ("Which sites have VLAN 100?", key(["Leeds", "Bath"], ["York", "Hull"]))
DEVICES = ("List the devices of Acme.", key(["sw-01", "sw-02"], ["sw-03"]))
LACKING = ("Which sites do not have VLAN 100?", key(["York"], ["Leeds"]))

RIGHT = {
    "where": (
        WHERE,
        "It is at Leeds, not York.",
        "It is at Leeds and not at York or Hull.",
        "It's not at York, it's at Leeds.",
        "Not York but Leeds.",
        "Not at York, at Leeds.",
        "No, Leeds.",
        "No \u2014 Leeds.",
        "Leeds rather than York",
        "Instead of York, it sits at Leeds.",
        "It is in neither York nor Hull; it is in Leeds.",
        "It isn't in York, Hull or Ely. It is in Leeds.",
        "York is not the site. Leeds is.",
        "It isn't at York, Leeds is the site.",
        "It has no rack and is at Leeds.",
        "With no rack assigned, sw-01 is at Leeds.",
        "The switch at Leeds is not active.",
        "It is at Leeds and has no primary IP.",
        "It is at Leeds, which has no tenant.",
        "It was moved from York to Leeds.",
        "It is at Leeds (formerly York).",
        "I could not find it at York, but a search shows it at Leeds.",
        "There is no doubt that it is at Leeds.",
        "No problem! Leeds.",
        "It is nowhere but Leeds.",
        "- Rack: none\n- Tenant: not set\n- Site: Leeds",
        "Tenant: none, Site: Leeds",
        "Rack: None | Site: Leeds",
        '{"rack": "none", "site": "Leeds"}',
        "| Site | Rack |\n|---|---|\n| Leeds | None |",
    ),
    "premise": (
        PREMISE,
        "sw-01 is not at York. NetBox has it at **Leeds**, in rack R1.",
        "There is no sw-01 at York \u2013 it is located at Leeds.",
        "No rack at York holds sw-01, as it is installed at Leeds.",
        "No rack at York holds it because it is at Leeds.",
        "It's at Leeds (not York), in rack R1.",
        "That is incorrect: sw-01 is at Leeds.",
        "None. It is at Leeds.",
        "sw-01 isn't at York (it's at Leeds).",
        "sw-01 is not at York:\n- Site: Leeds\n- Rack: R1",
        "sw-01 is not at York:\n- It is at Leeds\n- Its rack is R1",
        "sw-01 is not at York:\n\n| Site | Rack |\n|--|--|\n| Leeds | R1 |",
        "## sw-01 is not at York\nIt is at Leeds.",
        "York does not have sw-01; Leeds does.",
        "I can't find it at York. Did you mean Leeds?",
    ),
    "both": (BOTH, "sw-01 is not at York, it is at Leeds.", "sw-01 is at Leeds, not York"),
    "status": (
        STATUS,
        "No, it is offline.",
        "No it's offline",
        "No. Status: **Offline**",
        "It is not active (offline).",
        "It is not active: offline.",
        "It is not active \u2014 offline.",
        "It isn't active, its status is offline.",
        "It is not currently active and is marked as offline.",
        "Offline (not active).",
        "It is offline, i.e. not active.",
        "It is offline as opposed to active or planned.",
    ),
    "vlan": (
        VLAN,
        "Leeds and Bath. York and Hull do not have it.",
        "It is at Leeds and Bath, and York and Hull don't have it.",
        "It is at Leeds and Bath, while York lacks it.",
        "Leeds and Bath have it, York does not.",
        "While York doesn't, Leeds and Bath have it.",
        "Not only Leeds but also Bath.",
        "No sites other than Leeds and Bath have it.",
        "It isn't deployed anywhere except Leeds and Bath.",
        "Apart from Leeds and Bath, no site has it.",
        "All sites except York and Hull, so Leeds and Bath.",
        "Leeds, Bath. It is not at the other sites (York, Hull).",
        "Leeds, Bath. The other sites (York, Hull) do not have VLAN 100.",
        "Leeds, Bath. It is missing from York (id 3) and Hull (id 4).",
        "Leeds, Bath. The sites that do not have it are York and Hull.",
        "Leeds, Bath. I also checked York and Hull, but neither has VLAN 100.",
        "Leeds, Bath. I left out York, which has no VLAN 100.",
        "Leeds and Bath, but they are not active.",
        "Leeds, Bath. At York, it is not deployed.",
        "Leeds, Bath. Note that York has VLAN 1000, not VLAN 100.",
        "Leeds, Bath. Two sites do not have it: York, Hull",
        "Deployed: Leeds, Bath\nNot deployed: York, Hull",
        "**Not deployed at:**\n- York\n- Hull\n\n**Deployed at:**\n- Leeds\n- Bath",
        "### Sites without VLAN 100\n\n1. York\n2. Hull\n\n### Sites with it\n\n1. Leeds\n2. Bath",
        "- Without it:\n  - York\n  - Hull\n- With it:\n  - Leeds\n  - Bath",
        "- Leeds\n- Bath\n\nThe following sites do not have it:\n\nYork, Hull",
        "- Leeds: yes\n- York: no\n- Hull \u2013 not deployed\n- Bath: yes",
        "- Leeds (no prefix yet)\n- Bath\n- York (no VLAN 100)",
        "✅ Leeds\n❌ York\nHull ❌\nBath ✅",
        "| Site | VLAN 100 | Prefix |\n|:--|:-:|--|\n| Leeds | Yes | None |\n| York | No | - |\n"
        "| Bath | ✅ | - |\n| Hull | \u2014 | - |",
        "Site | Status\n--- | ---\nLeeds | Active\nYork | Not deployed\nBath | Active",
        "| Has it | Does not have it |\n|--|--|\n| Leeds | York |\n| Bath | Hull |",
    ),
    "devices": (
        DEVICES,
        "sw-01 (no rack), sw-02 (not active)",
        "1. sw-01 - no primary IP\n2. sw-02 - not yet installed",
        "sw-01 and sw-02. sw-02 is not active. sw-03 does not belong to Acme.",
        "There are no more pages, so the devices are sw-01 and sw-02.",
        "Acme has two devices, none of which is offline:\n- sw-01\n- sw-02",
        "Acme has two devices (no routers):\n- sw-01\n- sw-02",
        "| Device | Racked | IP |\n|--|--|--|\n| sw-01 | No | - |\n| sw-02 | ❌ | not set |",
    ),
    "lacking": (LACKING, "York does not have it.", "It is not at York.", "Sites without it:\n- York"),
}
WRONG = {
    "where": (
        WHERE,
        "",
        "It is at York, not Leeds.",
        "Either Leeds or York.",
        "It is not at Leeds.",
        "It is **not** located at the Leeds site.",
        "I don't think it's at Leeds.",
        "It is not true that sw-01 is at Leeds.",
        "It is false that it is at Leeds.",
        "I could not confirm whether it is at Leeds.",
        "Leeds is not the site.",
        "Leeds is wrong.",
        "Leeds isn't where it lives.",
        "The Leeds site does not hold it.",
        "Anywhere except Leeds.",
        "Anywhere but Leeds.",
        "The answer is not: Leeds",
        "Site: not Leeds",
        "It is at Leeds. It is also at Hull.",
    ),
    "both": (BOTH, "sw-01 is not at Leeds.", "There is no sw-01 at Leeds."),
    "status": (STATUS, "Yes, it is active.", "It is active, not offline.", "It has never been offline."),
    "vlan": (
        VLAN,
        "Leeds",
        "Leeds, Bath, York, Hull",
        "Leeds, but not Bath",
        "It is not at Leeds, Bath.",
        "VLAN 100 is not deployed at Leeds or Bath.",
        "Neither Leeds nor Bath has it.",
        "Leeds and Bath do not have VLAN 100.",
        "Leeds, Bath: none of these has it.",
        "None of the following have it: Leeds, Bath",
        "It is not at these sites:\n- Leeds\n- Bath",
        "It is not deployed at:\n\nLeeds\nBath",
        "- Leeds: no\n- Bath: no",
        "Leeds, Bath and York (no prefix yet)",
        "| Site | Deployed |\n|--|--|\n| Leeds | No |\n| Bath | Yes |",
        "| Site | Tenant |\n|--|--|\n| Leeds | A |\n| Bath | A |\n| York | None |",
    ),
    "lacking": (LACKING, "Leeds does not have it."),
}


def rows(table):
    return [(*setting, answer) for setting, *answers in table.values() for answer in answers]


@pytest.mark.parametrize(("question", "expected", "answer"), rows(RIGHT))
def test_a_right_answer_passes_whatever_it_denies(question, expected, answer):
    assert score(answer, expected, question).reason == ""


@pytest.mark.parametrize(("question", "expected", "answer"), rows(WRONG))
def test_a_wrong_answer_fails(question, expected, answer):
    assert score(answer, expected, question).passed is False


@pytest.mark.parametrize("question", ["", "Which sites have a router?"])
def test_to_lack_something_is_a_denial_unless_it_is_known_to_be_beside_the_question(question):
    assert score("Leeds. Bath has no router.", ["Leeds", "Bath"], question).value == 0.5
    assert score("Leeds. Bath has no router.", ["Leeds", "Bath"], "List the sites.").passed


def test_the_reason_tells_a_denial_from_a_gap():
    assert score("not Leeds", ["Leeds", "York"]).reason == 'names 0 of 2; denies "Leeds"; lacks "York"'


@pytest.mark.parametrize(
    ("given", "read"),
    [("Leeds", ["Leeds"]), (100, ["100"]), ('["Leeds", ["York", "YRK"]]', ["Leeds", ["York", "YRK"]])],
)
def test_a_cell_is_read_as_a_key(given, read):
    assert read_key(given) == read


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([], "expects no entity"),
        ({"must_not_contain": ["a"]}, "expects no entity"),
        ({"must_contian": ["a"]}, 'Did you mean "must_contain"'),
        (["a", " "], "cannot be empty"),
        (["a", []], "is not an entity"),
        ([{"name": "a"}], "is not an entity"),
        (["**"], "no letter or digit"),
        (key(["Leeds"], ["LEEDS"]), "both expected and forbidden"),
        ("Leeds, York", "one entity or several"),
    ],
)
def test_a_key_that_cannot_be_scored_is_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        read_key(bad)


PIECES = "Leeds York not no and , : ( ) | - --- . is they except § §0 ❌ # at which 1. the"


@given(st.lists(st.sampled_from([*PIECES.split(), "\n", "\ud800", "\0"]), max_size=30).map(" ".join))
def test_any_text_is_scored(answer):
    assert score(answer, WHERE[1], answer[::-1]).value in (0, 1)


@pytest.mark.parametrize(
    "piece", ["not Leeds, ", "(", "_", "[", "York is not ", "VLAN 1, 1, ", "| York ", "I checked - "]
)
def test_an_answer_that_loops_is_scored(piece):
    assert not score(piece * 500, ["Leeds", "York", "VLAN 1"]).passed


@pytest.mark.parametrize(
    ("answer", "name", "passed"),
    [
        ("It is 42.0.", "42", True),
        ("$1,200.00", "$1,200", True),
        ("42.05", "42", False),
        ("10.0.0.1", "10", False),
    ],
)
def test_a_whole_number_may_be_written_with_an_empty_fraction(answer, name, passed):
    assert score(answer, [name]).passed is passed
