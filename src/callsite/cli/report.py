"""`callsite report`"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from callsite.cli.common import ConfigOption, say, warn
from callsite.core.errors import CallsiteError

ReferenceOption = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model to compare with. [default: the config's]")
]
MarginOption = Annotated[
    float, typer.Option(metavar="POINTS", help="How far below the reference a site still counts as good.")
]
FormatOption = Annotated[
    Literal["table", "json", "markdown", "csv", "latex", "html"] | None,
    typer.Option("--format", help="[default: by the ending of -o, else table]"),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of printing.")
]

_ENDINGS = {
    ".json": "json",
    ".md": "markdown",
    ".csv": "csv",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}
_NOT_WRITTEN = (".pdf", ".xlsx", ".xls", ".ods", ".docx", ".png", ".svg", ".parquet", ".tsv")


def command(
    config: ConfigOption = None,
    reference: ReferenceOption = None,
    margin: MarginOption = 5.0,
    require_proof: Annotated[bool, typer.Option(help="Recommend only what the cases prove.")] = True,
    format_: FormatOption = None,
    output: OutputOption = None,
    live: Annotated[bool, typer.Option("--live", help="Show the live checks alone.")] = False,
) -> None:
    """Show accuracy, safety, latency and cost per site and model."""
    from callsite.project import Project

    check_output(output, config, format_)
    report = Project.load(config, read_ahead=True).report(
        reference=reference, margin=margin, require_proof=require_proof
    )
    deliver(report.render_live if live else report.render, format_, output)


def check_output(output: Path | None, config: Path | None, format_: str | None) -> None:
    from callsite.config.load import config_path, is_input
    from callsite.config.routes import ROUTES_FILE
    from callsite.store.files import STATE_FOLDER

    if output is None:
        return
    path, target = config_path(config), output.resolve()
    is_store = target.parent == (path.parent / STATE_FOLDER).resolve() and target.suffix.startswith(".db")
    is_routes = format_ != "toml" and target == (path.parent / ROUTES_FILE).resolve()
    if is_store or is_routes or is_input(output, path):
        raise CallsiteError(f"{output} is part of the project, and would be lost. Write to another file.")
    if format_ is None and output.suffix.lower() in _NOT_WRITTEN:
        raise CallsiteError(f"{output}: callsite writes no {output.suffix} files. See --format in --help.")


def deliver(render: Callable[..., str], format_: str | None, output: Path | None) -> None:
    from callsite.store.files import is_in_repository, write_file

    if output is None or str(output) == "-":
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
        say(render(format_ or "table", width=min(120, max(40, width))))
    else:
        format_ = format_ or _ENDINGS.get(output.suffix.lower(), "table")
        private = format_ == "html"  # The page holds the answers.
        write_file(
            output, render(format_) + "\n", private=private, ignored=private and is_in_repository(output)
        )
        warn(f"Wrote {output}.")
