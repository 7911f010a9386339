"""One `callsite live run`: from its options to a home, a system and a runner."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from callsite.config.load import config_path, load_config
from callsite.core.errors import CallsiteError
from callsite.core.text import count
from callsite.gateway.access import KEY_VARIABLE
from callsite.live.endpoint import Reset, chat_url, endpoint, run_command
from callsite.live.meter import meter
from callsite.live.parts import System
from callsite.live.routings import AS_IS, Routing, Routings, routing_in
from callsite.live.runner import Progress, Runner
from callsite.live.scenario import Scenario, fingerprint
from callsite.live.scenario_file import choose, read_scenarios
from callsite.packs.home.agents.bus import LocalBus
from callsite.packs.home.agents.supervisor import RealClock
from callsite.packs.home.assistant.assistant import open_routes
from callsite.packs.home.assistant.mqtt import MqttBus
from callsite.packs.home.assistant.routing import SITES
from callsite.packs.home.assistant.starting import simulated_home
from callsite.packs.home.hass.client import HomeAssistant
from callsite.packs.home.hass.link import read_token
from callsite.packs.home.live.bounds import Bounds
from callsite.packs.home.live.own import own_assistant
from callsite.packs.home.live.values import DATA, is_reading
from callsite.packs.home.live.wactorz import WactorzReset
from callsite.packs.home.live.world import HomeWorld
from callsite.planning.evidence import Evidence
from callsite.store.live import LiveStore
from callsite.study.collect import collect
from callsite.study.study import Study

log = logging.getLogger(__name__)

SCENARIOS = DATA / "scenarios.yaml"
WACTORZ = "wactorz"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `callsite live run`."""

    config: Path | None = None
    file: Path | None = None
    routings: Sequence[str] = ()
    only: Sequence[str] = ()
    home: str | None = None
    token_env: str = "HA_TOKEN"
    broker: str | None = None
    allow: Sequence[str] = ()
    endpoint: str | None = None
    reset: str | None = None
    host: str = "127.0.0.1"
    port: int = 0
    timeout: float = 600.0
    budget: float | None = None
    force: bool = False


class Session:
    """Making one checks all that can be checked without the home."""

    def __init__(self, options: Options, study: Callable[[Path], Study]) -> None:
        """`study` loads the project of a config."""
        self.options, self._path = options, config_path(options.config)
        self.folder = self._path.parent
        self.real = bool(options.home and "://" in options.home)
        self._url = None if options.endpoint is None else chat_url(options.endpoint)
        if self._url and not self.real:
            raise CallsiteError(
                "--endpoint needs --home: the address of the Home Assistant that it controls."
            )
        if options.reset and not self._url:
            raise CallsiteError("--reset is for an --endpoint. Our own assistant resets itself.")
        if options.config:
            load_config(self._path)
        self._all = read_scenarios(options.file or SCENARIOS)
        self._chosen = choose(self._all, options.only)
        self._router = None if self._url else open_routes(self._path)
        self.routings = self._routings(study)
        if self._url and not options.reset and (lasting := next(filter(_may_last, self._chosen), None)):
            raise CallsiteError(
                f'"{lasting.id}" may leave something running, which would pass or fail later cases. Give '
                f"--reset a command that stops it, or --reset {WACTORZ}."
            )

    def _routings(self, load: Callable[[Path], Study]) -> list[Routing]:
        if self._url and not self.options.routings:
            return [AS_IS]
        if self._router and not self.options.routings and not self._path.exists():
            return [routing_in(self._router.table, SITES)]
        study = load(self._path)
        evidence = Evidence(collect(study), None, 5.0)
        sites = [*dict.fromkeys([*SITES, *evidence.sites])] if self._url else SITES
        return Routings(evidence, list(study.models), sites, self.folder).named(self.options.routings)

    async def preview(self) -> str:
        """What a run on a real home may touch. It only reads."""
        async with self._world() as world:
            with LiveStore(self.folder, create=False) as store:
                pending = store.undo_lists().get(world.name, {})
            return "\n".join(self._notice(world, self._runnable(world), list(pending)))

    async def run(self) -> Progress:
        with LiveStore(self.folder, create=True) as store, store.database.only_run():
            async with self._world() as world:
                scenarios = self._runnable(world, quiet=self.real)
                for other in store.undo_lists().keys() - {world.name}:
                    log.warning(
                        "An earlier run left changes in %s. Run with that --home to undo them.", other
                    )
                async with self._system(world) as system:
                    runner = Runner(store, system, world)
                    return await runner.run(
                        scenarios, self.routings, force=self.options.force, budget=self.options.budget
                    )

    def _runnable(self, world: HomeWorld, *, quiet: bool = False) -> list[Scenario]:
        # All of them: a request that one home must refuse may work a device in another.
        for scenario in self._all:
            try:
                world.validate(scenario)
            except CallsiteError:
                if self.options.file:
                    raise
                raise CallsiteError(
                    "The bundled scenarios are for the simulated household, and this home differs. Name a "
                    f"file of your own, which can start as a copy of {SCENARIOS}."
                ) from None
        runnable = []
        for scenario in self._chosen:
            why = world.bounds.objection(scenario) if world.bounds else None
            why = why or ("it needs --broker" if scenario.topics and world.bus is None else None)
            if why is None:
                runnable.append(scenario)
            elif not quiet:
                log.warning("Skipping %s: %s.", scenario.id, why)
        if not runnable:
            raise CallsiteError("Every scenario was skipped, so there is nothing to run.")
        return runnable

    def _notice(self, world: HomeWorld, scenarios: Sequence[Scenario], pending: list[str]) -> Iterator[str]:
        routings = ", ".join(routing.name for routing in self.routings)
        requests = count(len(scenarios), "request")
        yield f"This sends {requests} under {routings}, to the real home at {world.name}."
        names = sorted({name for scenario in scenarios for name in scenario.names})
        topics = sorted(
            {topic for scenario in scenarios for step in scenario.steps for topic in step.publish}
        )
        faked = [name for name in names if is_reading(name) and any(name in s.puts for s in scenarios)]
        for title, listed in (
            ("It will first put back what an earlier run left changed", pending),
            ("It will work these, and put them back", [name for name in names if not is_reading(name)]),
            ("It will fake readings of these, which can set off your own automations", faked),
            ("It will publish to", topics),
            ("You allowed these locks, doors and alarms", self.options.allow),
        ):
            if listed:
                yield f"{title}:"
                yield from (
                    f"  {name}" + f" ({world.label(name)})" * (name in world.hub.states) for name in listed
                )
        yield "A model that errs can work any other device, or change an automation. That is put back too."
        yield (
            f"{self._url} has its own token, so nothing here can keep it from other locks, doors and alarms."
            " If one moves, the run stops and tells you."
            if self._url
            else "Calls to other locks, doors and alarms are blocked."
        )

    @asynccontextmanager
    async def _world(self) -> AsyncIterator[HomeWorld]:
        options = self.options
        async with AsyncExitStack() as stack:
            bus = await stack.enter_async_context(MqttBus(options.broker)) if options.broker else None
            if options.home and self.real:
                hub = await stack.enter_async_context(
                    HomeAssistant(options.home, read_token(options.token_env))
                )
                own_bus = None if self._url else LocalBus(RealClock(hub.zone))
                yield HomeWorld(hub, bus or own_bus, hub.url, Bounds(hub, options.allow))
                return
            assert self._router is not None
            twin = simulated_home(options.home, self._router, self.folder)
            stack.callback(twin.close)
            ids = sorted(entity.entity_id for entity in twin.home.entities)
            yield HomeWorld(
                twin, bus or LocalBus(RealClock(twin.zone)), f"simulated home {fingerprint(ids)[:6]}"
            )

    @asynccontextmanager
    async def _system(self, world: HomeWorld) -> AsyncIterator[System]:
        options = self.options
        async with AsyncExitStack() as stack:
            if self._url is None:
                assert self._router is not None
                yield await stack.enter_async_context(own_assistant(world, self._router, self._path))
                return
            gauge = None
            if options.routings:
                key = os.environ.get(KEY_VARIABLE, "").strip() or None
                gauge = await stack.enter_async_context(
                    meter(self._path, options.host, options.port, key, options.timeout)
                )
                log.info("The endpoint's model calls must go to %s/v1.", gauge.address)
            yield await stack.enter_async_context(endpoint(self._url, gauge, self._reset(), options.timeout))

    def _reset(self) -> Reset | None:
        if self.options.reset == WACTORZ:
            return WactorzReset([message for scenario in self._all for message in scenario.messages])
        return partial(run_command, self.options.reset, self.options.timeout) if self.options.reset else None


def _may_last(scenario: Scenario) -> bool:
    return any(step.confirm or step.set or step.publish or step.wait or step.hear for step in scenario.steps)
