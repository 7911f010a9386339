"""What English words mean in a home, read from the data files."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

Aims = frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of device. kinds.toml explains the fields."""

    lineage: tuple[str, ...]
    """Itself, then each wider kind."""
    domains: frozenset[str]
    every: frozenset[str]
    classes: frozenset[str]
    fittings: frozenset[str]
    near: frozenset[str]
    rooms: frozenset[str]
    tends: frozenset[str]
    opening: bool
    assumed: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Sense:
    """Everything that a word or a phrase can mean. Its place in a sentence decides among them."""

    role: str | None = None
    kind: str | None = None
    product: str | None = None
    """The kind that this product line is."""
    room: str | None = None
    name: str | None = None
    """The first of its synonyms, for a word that tells devices apart."""
    name_class: str | None = None
    portion: bool = False
    wish: bool = False
    courtesy: bool = False
    negative: bool = False
    aims: Aims = frozenset()
    verb: str | None = None
    """The plain form."""
    ending: str | None = None
    implies: str | None = None
    particle: str | None = None
    aspect: str | None = None
    value_of: str | None = None
    number: float | None = None
    level: float | None = None
    complaint: Mapping[str, Aims] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    senses: Mapping[str, Sense]
    """By `key`."""
    spellings: frozenset[str]
    """Each single word as it is written, including those that only occur in phrases."""
    real: frozenset[str]
    kin: frozenset[str]
    heads: frozenset[str]
    kinds: Mapping[str, Kind]
    otherwise: Mapping[str, frozenset[str]]
    holds: Mapping[str, frozenset[str]]
    fitted: Mapping[str, str]
    """The room that each fitting is usually in."""
    zones: Mapping[str, frozenset[str]]
    phrasal: Mapping[tuple[str, ...], Aims]
    aspect_kinds: Mapping[str, frozenset[str]]


def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def listed(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def singular(word: str) -> str:
    if len(word) < 3 or word[-1] != "s" or word.endswith(("ss", "us")) or word in _NOT_PLURALS:
        return word
    if word.endswith(("ches", "shes", "xes")):
        return word[:-2]
    return word[:-1]


_NOT_PLURALS = frozenset(
    {"its", "has", "was", "his", "yes", "gas", "cos", "hes", "shes", "does", "lets", "mins"}
)


def key(phrase: str) -> str:
    """The same for singular and plural, and for "night light" and "nightlight"."""
    return "".join(map(singular, phrase.split()))


@cache
def vocabulary() -> Vocabulary:
    kinds, rooms, verbs, words = map(read_data, ("kinds", "rooms", "verbs", "words"))
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    spellings: set[str] = set()
    for text, meaning in (*_things(kinds, rooms), *_verbs(verbs), *_values(verbs), *_other_words(words)):
        for phrase in listed(text):
            found[key(phrase)] = meaning | found[key(phrase)]
            spellings.update(phrase.split())
    for form, meaning in _inflections(verbs, found):
        if not found[form].keys() & {"kind", "room", "role", "aims"}:
            found[form] |= meaning
            spellings.add(form)
    return Vocabulary(
        senses={name: Sense(**meaning) for name, meaning in found.items()},
        spellings=frozenset(spellings),
        real=frozenset(listed(words["lists"]["real"])),
        kin=frozenset(listed(words["lists"]["kin"])),
        heads=frozenset(listed(words["lists"]["heads"])),
        kinds={name: _kind(name, kinds) for name in kinds},
        otherwise={room: frozenset(listed(text)) for room, text in rooms["otherwise"].items()},
        holds={room: frozenset(listed(text)) for room, text in rooms["holds"].items()},
        fitted={fitting: room for room, text in rooms["fittings"].items() for fitting in listed(text)},
        zones={zone: frozenset(listed(text)) for zone, text in rooms["zones"].items()},
        phrasal={tuple(said.split()): frozenset(aims.split()) for said, aims in verbs["phrasal"].items()},
        aspect_kinds={
            name: frozenset(listed(row.get("kinds", ""))) for name, row in verbs["aspects"].items()
        },
    )


_Meanings = Iterator[tuple[str, dict[str, Any]]]


def _things(kinds: dict[str, Any], rooms: dict[str, Any]) -> _Meanings:
    for name, kind in kinds.items():
        yield kind["words"], {"kind": name}
        yield kind.get("products", ""), {"product": name, "name_class": "brands"}
    for room, text in rooms["rooms"].items():
        yield text, {"room": room}


def _verbs(verbs: dict[str, Any]) -> _Meanings:
    for aims, text in verbs["aims"].items():
        for verb in listed(text):
            yield verb, {"aims": frozenset(aims.split()), "verb": verb}
    for particle, text in verbs["particles"].items():
        yield text, {"particle": particle}
    for kind, text in verbs["implies"].items():
        yield text, {"implies": kind}
    for row in verbs["complaints"]:
        answers = {kind: frozenset(aims.split()) for kind, aims in row.items() if kind != "words"}
        yield row["words"], {"complaint": answers}


def _values(verbs: dict[str, Any]) -> _Meanings:
    for aspect, row in verbs["aspects"].items():
        yield row.get("words", ""), {"aspect": aspect}
        yield row.get("values", ""), {"value_of": aspect}
    for level, text in verbs["levels"].items():
        yield text, {"level": float(level)}


def _other_words(words: dict[str, Any]) -> _Meanings:
    for role, text in words["roles"].items():
        yield text, {"role": role}
    for mark, text in words["marks"].items():
        yield text, {mark: True}
    for number, text in words["numbers"].items():
        yield text, {"number": float(number)}
    for name_class, text in words["names"].items():
        for group in listed(text):
            yield group.replace("/", ","), {"name": key(group.split("/")[0]), "name_class": name_class}


def _inflections(verbs: dict[str, Any], found: Mapping[str, dict[str, Any]]) -> _Meanings:
    for verb in listed(",".join(verbs["aims"].values())):
        if " " not in verb:
            meaning = {name: found[key(verb)].get(name) for name in ("aims", "verb", "implies")}
            # "stop" doubles its last letter and "open" does not.
            doubles = re.fullmatch("[^aeiou]+[aeiou][^aeiouwxy]", verb)
            stem = verb + verb[-1] if doubles else verb.removesuffix("e")
            for ending in ("ing", "ed"):
                yield stem + ending, meaning | {"ending": ending}


def _kind(name: str, kinds: dict[str, Any]) -> Kind:
    def items(field_name: str) -> frozenset[str]:
        return frozenset(listed(kinds[name].get(field_name, "")))

    wider = _kind(kinds[name]["is"], kinds) if "is" in kinds[name] else None
    return Kind(
        lineage=(name, *(wider.lineage if wider else ())),
        domains=items("domains") or items("every") or (wider.domains if wider else frozenset({"switch"})),
        every=items("every"),
        classes=items("classes"),
        fittings=items("fittings"),
        near=items("near"),
        rooms=items("rooms"),
        tends=items("tends"),
        assumed=kinds[name].get("assumed", False),
        opening=kinds[name].get("opening", False),
    )
