"""`callsite live run`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from callsite.cli.common import STOPPED_EARLY, ConfigOption, say, warn
from callsite.cli.home import BrokerOption, HomeOption, TokenOption
from callsite.cli.report import deliver
from callsite.cli.serve import DEFAULT_PORT
from callsite.core.errors import CallsiteError
from callsite.core.text import count


def command(
    file: Annotated[
        Path | None, typer.Argument(help="The scenarios. [default: the home pack's, for the simulated house]")
    ] = None,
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
    home: HomeOption = None,
    token_env: TokenOption = "HA_TOKEN",
    broker: BrokerOption = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="ENTITY", help="A lock, door or alarm that may be touched.")
    ] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="A chat endpoint to drive. [default: our own assistant]")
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
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead on a real home without asking.")] = False,
) -> None:
    """Send scenarios to an assistant under each routing, and check what happens in the home."""
    import asyncio
    import math
    import signal

    from callsite.live.runner import Progress
    from callsite.packs.home.live.session import Options, Session
    from callsite.project import Project

    for name, value in (("--timeout", timeout), ("--budget", budget)):
        if value is not None and not 0 < value < math.inf:
            raise CallsiteError(f"{name} is {value:g}. Give a number above 0.")
    session = Session(
        Options(
            config=config,
            file=file,
            routings=routing or (),
            only=only or (),
            home=home,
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
        ),
        lambda path: Project.load(path).study,
    )
    if session.real:
        warn(asyncio.run(session.preview()))
        if not yes:
            _ask()

    async def run() -> Progress:
        # As for Ctrl-C, the home is then put back before the connection to it closes.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))
        return await session.run()

    progress = asyncio.run(run())
    deliver(Project.load(config).report().render_live, None, None)
    if not progress.due:
        say("\nEvery case had been run before. To run them again, add --force.")
    for reason in progress.stopped:
        warn(reason)
    if not progress.complete:
        if missing := progress.due - progress.played + progress.left_out:
            warn(f"No result for {count(missing, 'case')}. Run the same command again to fill in the gaps.")
        raise typer.Exit(STOPPED_EARLY)


def _ask() -> None:
    print('Type "yes" to go ahead: ', end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CallsiteError('Nothing was touched. To go ahead, answer "yes" or add --yes.')
