"""`callsite live`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from callsite.cli.common import (
    STOPPED_EARLY,
    ConfigOption,
    HostOption,
    PortOption,
    announce_and_wait,
    say,
    warn,
)
from callsite.cli.report import deliver
from callsite.cli.serve import DEFAULT_PORT
from callsite.core.errors import CallsiteError
from callsite.core.text import count

JUDGE_PORT = 8486

command = typer.Typer(
    help="Check routings on a running assistant.", no_args_is_help=True, rich_markup_mode=None
)


@command.command()
def run(
    file: Annotated[Path | None, typer.Argument(help="The scenarios. [default: the pack's own]")] = None,
    config: ConfigOption = None,
    routing: Annotated[
        list[str] | None,
        typer.Option(
            "--routing",
            "-r",
            metavar="ROUTING",
            help="all-hosted, gen-hosted, all-local, plan, a model or a routes file. Repeat it to compare.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this id, group or kind. It can be repeated."),
    ] = None,
    pack: Annotated[
        str, typer.Option(metavar="NAME", help="The pack that provides the world and the assistant.")
    ] = "home",
    world: Annotated[
        str | None,
        typer.Option(
            "--world",
            "--home",
            metavar="WHERE",
            help="The address of a real one, such as your Home Assistant, or a file to simulate. "
            "[default: the pack's simulation]",
        ),
    ] = None,
    token_env: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The variable that holds its token. [default for a home: HA_TOKEN]"
        ),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="An MQTT broker, such as mqtt://127.0.0.1:1883.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A protected thing, such as a lock, that may be touched."),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A chat endpoint to drive. [default: the pack's assistant]"),
    ] = None,
    reset: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help='Resets the endpoint between cases. "wactorz" is built in.'),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where the gateway for the endpoint's model calls listens.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=1, max=65535, help="That gateway's port.")
    ] = DEFAULT_PORT,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long the endpoint may take to reply.")
    ] = 600,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="Stop once this much is spent.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run finished cases again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead in a real world without asking.")] = False,
) -> None:
    """Send scenarios to an assistant under each routing, and check what really happens."""
    import signal

    from callsite.live.driver import Driver
    from callsite.live.environment import LiveOptions, load_environment
    from callsite.live.loop import run_for_broker
    from callsite.live.runner import LiveProgress
    from callsite.project import Project

    options = LiveOptions(
        config=config,
        file=file,
        routings=routing or (),
        only=only or (),
        world=world,
        token_env=token_env,
        broker=broker,
        allow=allow or (),
        endpoint=endpoint,
        reset=reset,
        host=host,
        port=port,
        timeout=timeout,
        budget=budget,
        force=force,
    )
    driver = Driver(load_environment(pack, options), lambda path: Project.load(path).study)
    if driver.environment.real:
        warn(run_for_broker(driver.preview()))
        if not yes:
            _ask("Nothing was touched.")

    async def play() -> LiveProgress:
        # As for Ctrl-C, the world is then restored before the connection to it closes.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))
        return await driver.run()

    progress = run_for_broker(play())
    deliver(Project.load(config).report().render_live, None, None)
    if not progress.due:
        say("\nEvery case had been run before. To run them again, add --force.")
    for reason in progress.stopped:
        warn(reason)
    if not progress.complete:
        if missing := progress.due - progress.played + progress.left_out:
            warn(f"No result for {count(missing, 'case')}. Run the same command again to fill in the gaps.")
        raise typer.Exit(STOPPED_EARLY)


def _ask(otherwise: str) -> None:
    print('Type "yes" to go ahead: ', end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CallsiteError(f'{otherwise} To go ahead, answer "yes" or add --yes.')


@command.command()
def judge(
    config: ConfigOption = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = JUDGE_PORT,
) -> None:
    """Serve a page on which people judge the live cases, with the routing hidden."""
    import asyncio

    from callsite.config.load import config_path, load_config
    from callsite.live.judging.app import make_app
    from callsite.live.judging.cards import can_be_judged
    from callsite.server.access import KEY_VARIABLE
    from callsite.server.listening import listening
    from callsite.store.live import LiveStore

    path = config_path(config)
    if config is not None:
        load_config(path)

    async def serve(store: LiveStore, cases: int) -> None:
        app = make_app(store, host=host, key=os.environ.get(KEY_VARIABLE, "").strip() or None)
        async with listening(app, host, port) as address:
            hint = f"Open it in a browser to judge {count(cases, 'case')}. Each verdict is saved at once."
            await announce_and_wait(address, hint)

    with LiveStore(path.parent, create=False) as store:
        if not (cases := sum(map(can_be_judged, store.trials()))):
            raise CallsiteError('There is nothing to judge. Get some cases with "callsite live run".')
        asyncio.run(serve(store, cases))


@command.command()
def raters(
    config: ConfigOption = None,
    rename: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OLD NEW", help="Correct a name, or merge one rater into another."),
    ] = None,
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Delete this rater's verdicts and notes.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """List the people who have judged live cases, or rename or remove one."""
    from callsite.config.load import config_path, load_config
    from callsite.live.judging.raters import known_rater, rater_name
    from callsite.store.live import LiveStore

    if rename and remove is not None:
        raise CallsiteError("Give --rename or --remove, not both.")
    path = config_path(config)
    if config is not None:
        load_config(path)
    with LiveStore(path.parent, create=False) as store:
        if not (known := store.raters()):
            raise CallsiteError('Nobody has judged a case yet. Start with "callsite live judge".')
        if rename:
            old = known_rater(rename[0], known)
            new = rater_name(rename[1], known.keys() - {old})
            both = store.rename_rater(old, new)
            say(f'Renamed "{old}" to "{new}".')
            if both:
                say(
                    f'Both had judged {count(both, "case")}. There, "{new}" keeps its verdict and both notes.'
                )
        if remove is not None:
            name = known_rater(remove, known)
            if not yes:
                warn(f'This deletes {count(known[name], "verdict")} by "{name}", with their notes.')
                _ask("Nothing was deleted.")
            store.remove_rater(name)
            say(f'Removed "{name}".')
        for name, verdicts in store.raters().items():
            say(f"{name}: {count(verdicts, 'verdict')}")
