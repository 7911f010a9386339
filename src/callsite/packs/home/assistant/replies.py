"""What each part of a request comes to."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Proposal:
    """Something that is done only once the user says yes. `run` does it, and returns what to tell them."""

    text: str
    run: Callable[[], Awaitable[str]]
    entity_ids: frozenset[str] = frozenset()
    """What a command would work."""


Response: TypeAlias = str | Proposal


class CannotError(Exception):
    """A request that ends with nothing changed. The message is for the user."""
