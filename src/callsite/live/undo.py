"""Leaving the world as it was found, even after a crash."""

import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterable

from callsite.core.chat import Json
from callsite.live.parts import Change, Fault, World
from callsite.live.scenario import Scenario
from callsite.store.live import LiveStore

log = logging.getLogger(__name__)


class Undo:
    """The list of what to put back is on disk before the runner touches a thing, and as soon as one moves."""

    def __init__(self, store: LiveStore, world: World) -> None:
        self._store, self._world = store, world
        self.pending: dict[str, Json | None] = store.undo_lists().get(world.name, {}) if world.real else {}
        self.trespassed: list[str] = []
        """What moved though it is off limits."""

    @contextlib.asynccontextmanager
    async def noting(self, scenario: Scenario, edited: Callable[[str], object]) -> AsyncIterator[None]:
        """`edited` hears of each thing whose config was altered with no change in its values."""
        before = await self._world.snapshot(scenario.puts)
        moved: set[str] = set()

        def note(names: Iterable[str]) -> None:
            if new := [n for n in names if n not in self.pending and not self._world.is_off_limits(n)]:
                self.pending |= {name: before.get(name) for name in new}
                self._save()

        def see(change: Change) -> None:
            moved.add(change.name)
            if change.blocked or (change.foreign and change.before is not None):
                return
            if change.actuated and self._world.is_off_limits(change.name):
                self.trespassed.append(change.name)
            if change.actuated or change.before is None:
                note([change.name])

        note(name for name in scenario.names if name in before)
        stop = self._world.watch(see)
        try:
            yield
        finally:
            try:
                after = await self._world.snapshot({})
                for name in (n for n in after if n not in moved and after[n] != before.get(n, after[n])):
                    if after[name].get("config") != before[name].get("config"):
                        edited(name)
                    note([name])
            finally:
                stop()

    async def restore(self, *, last_try: bool = False) -> None:
        """Raises Fault for what could not be put back, which stays on the list for one more try."""
        problems = []
        for name, saved in list(self.pending.items()):
            try:
                await self._world.restore(name, saved)
            except Fault as fault:
                if not (last_try and self._world.connected):
                    problems.append(str(fault))
                    continue
                # Otherwise one stubborn device would stop every later run.
                log.warning("%s could not be put back, and is left to you. %s", name, fault)
            del self.pending[name]
            self._save()
        if problems:
            raise Fault(f"Not put back: {', '.join(self.pending)}. {problems[0]} The next run tries again.")

    def _save(self) -> None:
        if self._world.real:
            self._store.set_undo_list(self._world.name, self.pending)
