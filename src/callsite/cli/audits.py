"""`callsite audits`"""

import sys
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callsite.cli.common import ConfigOption, say, terminal_width
from callsite.cli.sites import TableOrJson
from callsite.core.errors import CallsiteError

if TYPE_CHECKING:
    from callsite.traffic.audits.auto import Proposal

command = typer.Typer(rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def status(context: typer.Context, config: ConfigOption = None, format_: TableOrJson = "table") -> None:
    """Show how routes hold up on live calls, and each withdrawal and promotion."""
    context.obj = config
    if context.invoked_subcommand:
        return
    from callsite.config.load import config_path, load_config
    from callsite.report.document import as_json
    from callsite.report.formats import terminal
    from callsite.store.audits import open_audits
    from callsite.traffic.audits.changes import filed_routes
    from callsite.traffic.audits.status_text import blocks, summarise

    path = config_path(config)
    settings = load_config(path)
    with open_audits(path.parent, settings.gateway.state) as store:
        summary = summarise(store, filed_routes(path.parent), settings)
    say(as_json(summary) if format_ == "json" else terminal.render(blocks(summary), terminal_width()))


@command.command()
def undo(
    context: typer.Context,
    number: Annotated[int, typer.Argument(metavar="NUMBER", help="As `callsite audits` lists it.")],
    config: ConfigOption = None,
) -> None:
    """Take back a promotion, or restore a withdrawn route."""
    from callsite.config.load import config_path, load_config
    from callsite.store.audits import open_audits
    from callsite.traffic.audits.changes import undo

    path = config_path(config or context.obj)
    with open_audits(path.parent, load_config(path).gateway.state) as store:
        change = undo(store, number)
    if change.kind == "withdrawn":
        say(f"At {change.site}, {change.model} is no longer withdrawn. Its audits start afresh.")
    else:
        say(f"At {change.site}, {change.model} is no longer promoted, and will not be tried again.")


@command.command(hidden=True)
def propose(context: typer.Context, config: ConfigOption = None) -> None:
    """Print the candidates for `serve --auto`, which runs this."""
    from callsite.config.load import config_path

    with redirect_stdout(sys.stderr):  # A site's own code may print.
        found = find_proposals(config_path(config or context.obj))
    for each in found:
        print(each.model_dump_json())


def find_proposals(path: Path) -> list["Proposal"]:
    from callsite.config.load import load_config
    from callsite.gateway.table import read_sites
    from callsite.project import Project
    from callsite.traffic.audits.changes import filed_routes, limits_of
    from callsite.traffic.audits.proposals import proposals
    from callsite.traffic.sites import read_seen, reading

    config, routes, plan = load_config(path), filed_routes(path.parent), None
    with reading(path.parent) as connection:
        seen = read_seen(connection)
    with suppress(CallsiteError):  # The cases are not here, or have not been run.
        limits = asdict(limits_of(routes)) | {"require_proof": True}
        plan = Project.load(path).plan(reference=routes.reference, **limits)
    return proposals(path, config, routes, seen, read_sites(config, path), plan)


async def propose_apart(path: Path) -> list["Proposal"]:
    """In another process, since planning and learning would hold up the gateway's calls."""
    import asyncio

    from callsite.traffic.audits.auto import Proposal

    pipes = {
        "stdin": asyncio.subprocess.DEVNULL,
        "stdout": asyncio.subprocess.PIPE,
        "stderr": asyncio.subprocess.PIPE,
    }
    words = ["-m", "callsite", "audits", "propose", "--config", str(path)]
    process = await asyncio.create_subprocess_exec(sys.executable, *words, **pipes)  # type: ignore[arg-type]
    try:
        printed, said = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise CallsiteError(said.decode(errors="replace").strip().rpartition("\n")[2])
    return [Proposal.model_validate_json(line) for line in printed.splitlines()]
