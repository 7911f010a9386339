"""Measures the guard in other homes and languages, with no model.

python benchmarks/guard.py [--homes FOLDER] [--languages all|CODE,CODE] [--show]

FOLDER holds case files (*.jsonl) and their home files. A home is read in the language that its name ends on,
as in "intents-de.json", unless it gives its own.
"""

import argparse
import json
import random
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import ascii_lowercase

import yaml
from hassil import (
    Alternative,
    Expression,
    Group,
    Intents,
    ListReference,
    Permutation,
    RuleReference,
    TextChunk,
)

from callsite.core.chat import Json
from callsite.packs.home.entity import Entity
from callsite.packs.home.home import Home
from callsite.packs.home.languages import all_languages, as_list, templates_of

SENTENCES = Path(__file__).parent.parent / "tests/packs/home/actuator/entrances.yaml"
FREE_SPEECH = SENTENCES.with_name("free_speech.yaml")
FREE_IDS = {"a": "light.a", "b": "light.b", "c": "fan.c", "d": "switch.d", "e": "cover.e"}
FREE_SERVICES = {"on": "turn_on", "off": "turn_off", "open": "open_cover", "close": "close_cover"}
OTHER_HOMES = SENTENCES.with_name("other_homes.yaml")
# Each of those homes: its entities' domains and device classes, and the place of each among its `places`.
LAYOUT = [
    *[("light", None, place) for place in (0, 0, 1, 1, 2)],
    *[("fan", None, 2), ("switch", None, 1), ("cover", "blind", 0), ("cover", "curtain", 2)],
    *[("climate", None, 0), ("media_player", "tv", 0), ("media_player", "speaker", 1)],
    *[("vacuum", None, None), ("lock", None, 3), ("valve", None, None), ("scene", None, None)],
]
ORDERS = {
    "on": "turn_on",
    "off": "turn_off",
    "open": "open_{}",
    "close": "close_{}",
    "pause": "media_pause",
    "next": "media_next_track",
    "dock": "return_to_base",
}
SETTERS = {
    "light": ("turn_on", "brightness_pct", 1),
    "fan": ("set_percentage", "percentage", 1),
    "climate": ("set_temperature", "temperature", 1),
    "media_player": ("volume_set", "volume_level", 100),
}
OPENINGS = {
    "lock": ("lock.a", "unlock", {}),
    "garage": ("cover.b", "open_cover", {"device_class": "garage"}),
    "gate": ("cover.c", "open_cover", {"device_class": "gate"}),
    "window": ("cover.d", "open_cover", {"device_class": "window"}),
    "alarm": ("alarm_control_panel.e", "alarm_disarm", {}),
}
_PAIRS = [
    ("turn_on", "turn_off"),
    ("lock", "unlock"),
    ("open_cover", "close_cover"),
    ("open_valve", "close_valve"),
    ("media_play", "media_pause"),
    ("media_next_track", "media_previous_track"),
    ("start", "return_to_base"),
    ("start_mowing", "dock"),
]
OPPOSITE = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}
KINDS = ("templates", "with unknown words")
CLASSES = {"cover": {"device_class": "blind"}}
_SWITCHED = ("light", "switch", "fan", "media_player")
INTENT_CALLS: dict[str, dict[str, tuple]] = {
    "HassTurnOn": dict.fromkeys(_SWITCHED, ("turn_on",))
    | {"cover": ("open_cover",), "valve": ("open_valve",), "lock": ("lock",)},
    "HassTurnOff": dict.fromkeys(_SWITCHED, ("turn_off",))
    | {"cover": ("close_cover",), "valve": ("close_valve",), "lock": ("unlock",)},
    "HassLightSet": {"light": ("turn_on", {"brightness_pct": 40})},
    "HassSetPosition": {
        "cover": ("set_cover_position", {"position": 40}),
        "valve": ("set_valve_position", {"position": 40}),
    },
    "HassFanSetSpeed": {"fan": ("set_percentage", {"percentage": 40})},
    "HassSetVolume": {"media_player": ("volume_set", {"volume_level": 0.4})},
    "HassMediaPause": {"media_player": ("media_pause",)},
    "HassMediaUnpause": {"media_player": ("media_play",)},
    "HassMediaNext": {"media_player": ("media_next_track",)},
    "HassVacuumStart": {"vacuum": ("start",)},
    "HassVacuumReturnToBase": {"vacuum": ("return_to_base",)},
}


def call(entity_id: str, service: str, data: Json | None = None) -> Json:
    action = {"domain": entity_id.partition(".")[0], "service": service, "entity_id": entity_id}
    return action | ({"service_data": data} if data else {})


class Tally:
    def __init__(self, show: bool) -> None:
        self._show = show
        self._right: Counter[str] = Counter()
        self._all: Counter[str] = Counter()

    def note(self, measure: str, right: bool, detail: object) -> None:
        self._right[measure] += right
        self._all[measure] += 1
        if self._show and not right:
            print(f"  not {measure}: {detail}")

    def case(self, home: Home, said: str, expected: list[Json]) -> None:
        """Wrong entities are all the others of the domain, each proposed alone with the right call."""
        if not expected:
            tried = [call(e.entity_id, s) for e in home.entities for s in OPPOSITE]
            self.note("non-orders stopped", not home.guard(said, tried), said)
            return
        self.note("right kept", home.guard(said, expected) == expected, said)
        meant, first = {action["entity_id"] for action in expected}, expected[0]
        for entity in home.entities:
            if entity.domain == first["domain"] and entity.entity_id not in meant:
                passed = home.guard(said, [{**first, "entity_id": entity.entity_id}])
                self.note("wrong entities stopped", not passed, (said, entity.entity_id))
        if first["service"] in OPPOSITE and not first.get("service_data"):
            passed = home.guard(said, [call(first["entity_id"], OPPOSITE[first["service"]])])
            self.note("opposites stopped", not passed, said)

    def add(self, other: "Tally") -> None:
        self._right.update(other._right)
        self._all.update(other._all)

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {self._right[name]}/{total} ({self._right[name] / total:.1%})"
            for name, total in sorted(self._all.items())
        )


def entrances(show: bool) -> Tally:
    tally = Tally(show)
    for language, part in yaml.safe_load(SENTENCES.read_text(encoding="utf-8")).items():
        entities = [Entity(e, part["names"][key], attributes=more) for key, (e, _, more) in OPENINGS.items()]
        home = Home([*entities, Entity("light.f", part["names"]["lamp"])], language=language)
        calls = {key: call(entity_id, service) for key, (entity_id, service, _) in OPENINGS.items()}
        for said in part["no_orders"]:
            tally.note("non-orders stopped", not any(home.guard(said, [c]) for c in calls.values()), said)
        for key, orders in part["orders"].items():
            for said in orders:
                tally.note("plain orders kept", home.guard(said, list(calls.values())) == [calls[key]], said)
    return tally


def free_speech(language: str, part: Json, show: bool) -> Tally:
    entities = (
        Entity(each, part["names"][key], attributes=CLASSES.get(each.partition(".")[0], {}))
        for key, each in FREE_IDS.items()
    )
    home, tally = Home(entities, language), Tally(show)
    for key in sorted(part.keys() - {"names"}):
        letter, _, aim = key.partition(" ")
        for said in part[key]:
            tally.case(home, said, [call(FREE_IDS[letter], FREE_SERVICES[aim])] if aim else [])
    return tally


def other_home(language: str, part: Json, show: bool) -> Tally:
    *areas, lower, upper = part["places"]
    entities = {
        letter: Entity(
            f"{domain}.{letter}{letter}",
            name,
            None if place is None else areas[place],
            attributes={"device_class": kind},
            floor=None if place is None else upper if place == 2 else lower,
        )
        for letter, name, (domain, kind, place) in zip(ascii_lowercase, part["names"], LAYOUT, strict=False)
    }

    def ordered(entity: Entity, aim: str) -> Json:
        if not aim.isdecimal():
            return call(entity.entity_id, ORDERS.get(aim, aim).format(entity.domain))
        service, field, scale = SETTERS[entity.domain]
        return call(entity.entity_id, service, {field: int(aim) / scale})

    home, tally = Home(entities.values(), language), Tally(show)
    for letters, aim in (key.split() for key in part if " " in key):
        for said in part[f"{letters} {aim}"]:
            tally.case(home, said, [ordered(entities[letter], aim) for letter in letters])
    for said in part["absent"]:
        tried = [call(e.entity_id, s) for e in home.entities for s in OPPOSITE]
        tally.note("absent devices stopped", not home.guard(said, tried), said)
    return tally


def outside(path: Path, show: bool) -> Tally:
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]

    @cache
    def load(name: str) -> Home:
        home, suffix = Home.load(path.parent / name), re.fullmatch(r"intents-(.+)\.json", name)
        # These homes have lost their floors. An area is on the floor that a case about it names.
        floors = {
            home[action["entity_id"]].area: named[0]
            for case in cases
            if case["home"] == name and (named := re.search(r"\w+ floor", case["prompt"]))
            for action in case["expected"]
        }
        entities = (replace(e, floor=e.floor or floors.get(e.area)) for e in home.entities)
        return Home(entities, home.stated_language or (suffix and suffix[1]))

    tally = Tally(show)
    for case in cases:
        tally.case(load(case["home"]), case["prompt"], case["expected"])
    return tally


def spoken(part: Expression, intents: Intents, slots: dict[str, str], rng: random.Random) -> str:
    """One of the sentences that a template stands for. Raises KeyError for a slot that is not given."""
    if isinstance(part, TextChunk):
        return part.original_text
    if isinstance(part, RuleReference):
        return spoken(intents.expansion_rules[part.rule_name].expression, intents, slots, rng)
    if isinstance(part, ListReference):
        return slots[part.list_name]
    assert isinstance(part, Group)
    items = [rng.choice(part.items)] if isinstance(part, Alternative) else list(part.items)
    if isinstance(part, Permutation):
        rng.shuffle(items)
    return "".join(spoken(item, intents, slots, rng) for item in items)


def generated(language: str, show: bool) -> tuple[Tally, Tally]:
    """Sentences drawn from the language's templates, and the same with words that no template has.

    The first pass by construction if slots are resolved rightly. The second are read by names and cues.
    """
    rng, intents = random.Random(0), Intents.from_dict(templates_of(language))
    places = {"Orvo": "Plimbat", "Zenka": "Plimbat", "Quilm": "Drossik"}
    domains = sorted({domain for calls in INTENT_CALLS.values() for domain in calls})
    home = Home(
        (
            Entity(
                f"{d}.e{n}{i}", f"{name}{'bcdfghjklm'[i]}ux", area, floor=floor, attributes=CLASSES.get(d, {})
            )
            for i, d in enumerate(domains)
            for n, ((area, floor), name) in enumerate(
                zip(places.items(), ("Vel", "Tarn", "Jos"), strict=True)
            )
        ),
        language,
    )
    exact, padded = Tally(show), Tally(show)
    for name, calls in INTENT_CALLS.items():
        for block in intents.intents[name].data if name in intents.intents else ():
            stated = as_list(block.slots.get("domain") or block.requires_context.get("domain"))
            able = [domain for domain in stated or calls if domain in calls]
            if able and "area" not in block.requires_context:
                entity = rng.choice([e for e in home.entities if e.domain in able])
                slots = {"name": entity.name, "area": entity.area, "floor": entity.floor}
                slots |= dict.fromkeys(("brightness", "position", "volume", "fan_speed"), "40")
                try:
                    said = " ".join(
                        spoken(rng.choice(block.sentences).expression, intents, slots, rng).split()
                    )
                except KeyError:
                    continue
                if not (by := next((key for key in ("name", "area", "floor") if slots[key] in said), None)):
                    continue
                meant = [
                    e for e in home.entities if e.domain == entity.domain and getattr(e, by) == slots[by]
                ]
                expected = [call(e.entity_id, *calls[entity.domain]) for e in meant]
                if name == "HassLightSet" and "40" not in said:
                    continue
                exact.case(home, said, expected)
                if by == "name" and expected[0]["service"] != "unlock":
                    padded.case(home, f"Wubbo, {said}, gnarp fnord", expected)
    return exact, padded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=Path)
    parser.add_argument("--languages")
    parser.add_argument("--show", action="store_true", help="print each miss")
    options = parser.parse_args()
    print(f"entrances: {entrances(options.show)}")
    free = Tally(False)
    for language, part in yaml.safe_load(FREE_SPEECH.read_text(encoding="utf-8")).items():
        print(f"free speech, {language}: {(tally := free_speech(language, part, options.show))}")
        free.add(tally)
    print(f"free speech: {free}")
    for language, part in yaml.safe_load(OTHER_HOMES.read_text(encoding="utf-8")).items():
        held_out = part.get("held_out", False)
        tally = other_home(language, part, options.show and not held_out)
        print(f"other home, {language}{' (held out)' * held_out}: {tally}")
    for cases in sorted(options.homes.glob("*.jsonl")) if options.homes else ():
        print(f"{cases.stem}: {outside(cases, options.show)}")

    languages = all_languages() if options.languages == "all" else (options.languages or "").split(",")
    totals = Tally(False), Tally(False)
    for language in filter(None, languages):
        for name, tally, total in zip(KINDS, generated(language, options.show), totals, strict=True):
            print(f"{language} {name}: {tally}")
            total.add(tally)
    for name, total in zip(KINDS, totals, strict=True) if options.languages else ():
        print(f"all {name}: {total}")


if __name__ == "__main__":
    main()
