"""The words and requests that cases are made from."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def words(*texts: object) -> frozenset[str]:
    """The words of those that are text, in lower case and in the singular."""
    found = re.findall(r"[^\W_]+", " ".join(text for text in texts if isinstance(text, str)).casefold())
    return frozenset(re.sub(r"(?<=\w\w[^s])s$", "", word) for word in found) - {"the", "in", "of", "s", "my"}


def rank(*about: object) -> bytes:
    """A sort key that shuffles. A change to one entity leaves the other cases as they were."""
    return sha256(ascii(about).encode()).digest()


def pick(options: Sequence[T], *about: object) -> T:
    return min(options, key=lambda option: rank(option, *about))


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    domain: str
    noun: str
    words: frozenset[str]
    classes: Sequence[str] = ()
    passes_for: Sequence[str] = ()
    asked: bool = False
    powered: bool = False


@dataclass(frozen=True, kw_only=True)
class Action:
    domains: Sequence[str]
    service: str
    say: Sequence[str]
    say_area: Sequence[str] = ()
    field: str | None = None
    values: Sequence[Any] = ()
    scale: int | None = None
    feature: int = 0
    color_modes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Absent:
    domain: str
    traces: Sequence[str]
    unless: str | None = None


_VOCABULARY, _REQUESTS = read_data("vocabulary"), read_data("requests")

SETTINGS = words(*_VOCABULARY["settings"])
ROOMS = {room: words(room, *others) - {"room"} for room, others in _VOCABULARY["rooms"].items()}
KINDS = [Kind(**{**kind, "words": words(*kind["words"])}) for kind in _VOCABULARY["kinds"]]
ABSENT = {name: Absent(**entry) for name, entry in _VOCABULARY["absent"].items()}
ACTIONS = [Action(**action) for action in _REQUESTS["actions"]]
FILLER = read_data("filler")
QUESTIONS: dict[str, list[str]] = _REQUESTS["questions"]
