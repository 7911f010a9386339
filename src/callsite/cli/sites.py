"""`callsite sites`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from callsite.cli.common import ConfigOption, recording_config, say, terminal_width, warn
from callsite.core.errors import CallsiteError
from callsite.core.text import count

command = typer.Typer(rich_markup_mode=None)

SiteArgument = Annotated[
    str, typer.Argument(metavar="SITE", help="Its name or id, as `callsite sites` lists it.")
]
TableOrJson = Annotated[Literal["table", "json"], typer.Option("--format")]


@command.callback(invoke_without_command=True)
def list_sites(context: typer.Context, config: ConfigOption = None, format_: TableOrJson = "table") -> None:
    """List the call sites that the gateway has seen, and name or merge them."""
    context.obj = config
    if context.invoked_subcommand:
        return
    from callsite.report.document import as_json
    from callsite.report.formats import terminal
    from callsite.traffic import sites_text
    from callsite.traffic.sites import read_seen, reading
    from callsite.traffic.sites_routing import add_routing

    path = _config(context, config)
    with reading(path.parent) as connection:
        seen = read_seen(connection)
        add_routing(connection, seen, path)
        prompts = sites_text.excerpts(connection, seen)
    if format_ == "json":
        say(as_json(sites_text.as_dict(seen, prompts)))
    else:
        say(terminal.render(sites_text.blocks(seen, prompts), terminal_width()))


@command.command()
def show(
    context: typer.Context,
    site: SiteArgument,
    config: ConfigOption = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The last N calls.")] = 3,
    full: Annotated[bool, typer.Option("--full", help="Whole messages.")] = False,
) -> None:
    """Show a site's latest recorded calls."""
    from callsite.store.traffic import record_ids
    from callsite.traffic.records import read_records
    from callsite.traffic.sites import read_seen, reading
    from callsite.traffic.sites_text import show_records

    with reading(_config(context, config).parent) as connection:
        ids = record_ids(connection, read_seen(connection).find(site).keys)
        records = list(read_records(connection, ids[-limit:]))
    say(show_records(records, whole=full) or "None of its calls is recorded. Use `callsite serve --record`.")


@command.command()
def name(
    context: typer.Context,
    site: SiteArgument,
    new: Annotated[str, typer.Argument(metavar="NAME")],
    config: ConfigOption = None,
) -> None:
    """Name a site. Its template then stays as it is."""
    from callsite.traffic.sites import name_site, reading

    path = _config(context, config)
    with reading(path.parent) as connection:
        name_site(connection, site, new)
    say(f"{site} is now {new}.")
    _warn_of_stale(path, [site], new)


@command.command()
def merge(
    context: typer.Context,
    sites: Annotated[list[str], typer.Argument(metavar="SITE... INTO", help="The last one keeps its name.")],
    config: ConfigOption = None,
) -> None:
    """Count, record and route several sites as one."""
    from callsite.traffic.sites import merge_sites, reading

    *merged, into = sites
    if not set(merged) - {into}:
        raise CallsiteError("Name two different sites, as in `callsite sites merge site-1a2b3c chat`.")
    path = _config(context, config)
    with reading(path.parent) as connection:
        merge_sites(connection, merged, into)
    say(f"Merged {', '.join(merged)} into {into}.")
    _warn_of_stale(path, merged, into)


@command.command()
def forget(context: typer.Context, config: ConfigOption = None) -> None:
    """Delete all recorded requests and replies. Sites, counts and case files stay."""
    from contextlib import closing

    from callsite.learning.kept import forget_vectors
    from callsite.store.recordings import forget_records
    from callsite.store.traffic import open_traffic_store
    from callsite.traffic.recorded import other_copies

    folder = _config(context, config).parent
    forget_vectors(folder)
    with closing(open_traffic_store(folder, create=False)) as database:
        say(f"Deleted {count(forget_records(database), 'recorded call')}.")
    if copies := list(other_copies(folder)):
        say("\n".join(["Text from recorded calls may still be in:", *(f"  {each}" for each in copies)]))


def _config(context: typer.Context, config: Path | None) -> Path:
    from callsite.traffic.recorder import expire_in

    path = recording_config(config or context.obj)
    expire_in(path)
    return path


def _warn_of_stale(path: Path, old: list[str], new: str) -> None:
    from callsite.config.routes import ROUTES_FILE
    from callsite.config.toml import read_toml

    for file, table in ((path, "sites"), (path.with_name(ROUTES_FILE), "routes")):
        try:
            listed = read_toml(file).get(table)
        except CallsiteError:
            continue
        for site in old:
            if site != new and isinstance(listed, dict) and site in listed:
                warn(f"{file} still has [{table}.{site}], which those calls no longer use. They go by {new}.")
