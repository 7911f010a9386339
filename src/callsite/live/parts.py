"""What a live check needs: a system to talk to, and a world to see the effects in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeAlias

from callsite.config.routes import Routes
from callsite.core.chat import Json
from callsite.core.errors import CallsiteError

Cancel: TypeAlias = Callable[[], object]


class Fault(CallsiteError):
    """The endpoint, the network or the world failed, so the case says nothing about the routing."""


@dataclass(frozen=True, kw_only=True)
class Change:
    name: str
    before: Json | None
    after: Json | None
    """Values, such as `{"state": "on"}`. None where the thing did not exist."""
    actuated: bool
    """False for what moves by itself, such as a reading."""
    foreign: bool = False
    """The world says that it does not go back to the run."""
    blocked: bool = False
    """It was asked for and stopped, being out of bounds."""


@dataclass(frozen=True, kw_only=True)
class SiteCall:
    site: str
    cost_usd: float | None
    answer: str | None = None
    fault: str | None = None
    """Why the routing's model could not be asked."""


class System(Protocol):
    """Each method may raise Fault."""

    @property
    def name(self) -> str:
        """The same from one run to the next."""

    async def route(self, routes: Routes) -> None: ...

    async def chat(self, message: str) -> str: ...

    async def take_calls(self) -> list[SiteCall] | None:
        """The model calls since this was last asked, once none is in flight. None if they cannot be seen."""

    async def reset(self) -> None:
        """Stops all that requests have started, and forgets the conversation."""


class World(Protocol):
    """Named things that have values. Each method may raise Fault."""

    @property
    def name(self) -> str: ...

    @property
    def real(self) -> bool:
        """Whether it outlasts the run."""

    @property
    def connected(self) -> bool: ...

    @property
    def settle_s(self) -> float:
        """How long a late effect may take to show."""

    @property
    def tolerances(self) -> Mapping[str, float]:
        """By field, how far a number may be from the one wanted."""

    def now(self) -> datetime: ...

    def values(self, name: str) -> Json | None: ...

    def label(self, name: str) -> str: ...

    def members(self, name: str) -> list[str]:
        """The things that move when it does, if it is a group."""

    def begin_case(self) -> None:
        """Forgets who caused what."""

    def check(self, names: Collection[str]) -> None:
        """Raises Fault if one of them is out of order."""

    def is_off_limits(self, name: str) -> bool:
        """Such a thing is neither set nor put back, and a run stops if it moves."""

    def claims_success(self, reply: str) -> bool: ...

    def watch(self, callback: Callable[[Change], object]) -> Cancel: ...

    async def put(self, name: str, values: Json) -> None: ...

    async def snapshot(self, puts: Mapping[str, Sequence[Json]]) -> dict[str, Json]:
        """What `restore` needs, for all that can be actuated and for the things that will get `puts`.

        A thing that has a definition besides its values gives it as `config`.
        """

    async def restore(self, name: str, saved: Json | None) -> None:
        """Does nothing if it is as it was. None is for a thing that did not exist."""

    async def publish(self, topic: str, payload: Any) -> None: ...

    async def listen(self, topic: str, callback: Callable[[Any], object]) -> Cancel: ...
