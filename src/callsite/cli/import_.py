"""`callsite import`"""

from pathlib import Path
from typing import Annotated

import typer

from callsite.cli.common import ConfigOption, UpstreamOption, read_upstreams, save_upstreams, say
from callsite.core.errors import CallsiteError
from callsite.core.text import count


def command(
    path: Annotated[
        str | None,
        typer.Argument(
            help="A file or folder of traces, or of the paper's records and cases, or a Hub data set."
        ),
    ] = None,
    config: ConfigOption = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="Let the keys overrule the verdicts.")] = False,
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove the imported records and cases, in place of a PATH.")
    ] = False,
    upstream: UpstreamOption = None,
) -> None:
    """Bring in traces of an application's calls, or answers and cases in the paper's formats."""
    from callsite.config.load import config_path, load_config
    from callsite.interop.paper.importer import clear_imports, import_results
    from callsite.traffic.traces.files import trace_files

    if (path is None) != clear:
        raise CallsiteError("Give either a PATH to import, or --clear.")
    file = config_path(config)
    if config is not None:
        load_config(file)  # A mistyped path must not get a store of its own.
    if path is None:
        records = count(clear_imports(file.parent), "imported record")
        say(f"Removed {records}, and the imported cases and live verdicts.")
    elif traces := trace_files(Path(path).expanduser()):
        if rescore:
            raise CallsiteError(f"{path}: traces have no verdicts to overrule. Leave out --rescore.")
        _import_traces(traces, file, read_upstreams(upstream))
    else:
        say(str(import_results(path, file.parent, rescore=rescore)))


def _import_traces(traces: list[Path], file: Path, upstreams: dict[str, str]) -> None:
    from callsite.config.load import ensure_config, load_config
    from callsite.config.schema import Config
    from callsite.traffic.traces.importer import import_traces

    config = load_config(file) if file.exists() else Config()
    config = config.model_copy(update={"upstreams": config.upstreams | upstreams})
    summary = import_traces(traces, file.parent, config)
    if not (summary.imported or summary.known or summary.also_seen):
        raise CallsiteError("\n".join(summary.lines()))
    ensure_config(file)
    save_upstreams(file, upstreams)
    say("\n".join(summary.lines()))
    say("Next: `callsite optimize`.")
