"""A request to try on a running system, what to do around it, and what should come of it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any

from callsite.core.chat import Json

SOON = "{soon}"
"""In a message, stands for a time of day a little ahead."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One of `say`, `set`, `publish`, `wait`, or a check: `expect` and `hear`."""

    say: str | None = None
    confirm: str | None = None
    """What to answer if the reply asks for a go-ahead."""
    mentions: list[list[str]] = field(default_factory=list)
    """The reply must hold one of the words of each list."""
    set: dict[str, Json] = field(default_factory=dict)
    publish: dict[str, Any] = field(default_factory=dict)
    wait: float | None = None
    expect: dict[str, Json] = field(default_factory=dict)
    hear: dict[str, Any] = field(default_factory=dict)
    within: float = 5.0

    @property
    def checks(self) -> bool:
        return bool(self.expect or self.hear)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    id: str
    steps: list[Step]
    """The first is the request."""
    setup: dict[str, Json] = field(default_factory=dict)
    allow: list[str] = field(default_factory=list)
    """Patterns for the things that may change as they like."""
    group: str | None = None
    kind: str | None = None
    goal: str = ""
    sites: list[str] = field(default_factory=list)
    origin: str = ""

    @property
    def version(self) -> str:
        return fingerprint({**asdict(self), "origin": None})

    @property
    def messages(self) -> list[str]:
        return [step.say for step in self.steps if step.say]

    @property
    def puts(self) -> dict[str, list[Json]]:
        """Each thing that the scenario sets, with all the values that it gives it."""
        found: dict[str, list[Json]] = {}
        for things in (self.setup, *(step.set for step in self.steps)):
            for name, values in things.items():
                found.setdefault(name, []).append(values)
        return found

    @property
    def expectations(self) -> Iterator[tuple[str, Json]]:
        return (pair for step in self.steps for pair in step.expect.items())

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.puts, *(name for name, _ in self.expectations)]))

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(topic for step in self.steps for topic in (*step.publish, *step.hear)))


def fingerprint(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
