"""`callsite show`"""

import json
import shutil
from typing import Annotated, Literal

import typer

from callsite.cli.common import ConfigOption, say, split_names, warn
from callsite.core.chat import Outcome

_SCREENFUL = 20


def command(
    config: ConfigOption = None,
    site: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this site; repeatable.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option("--model", "-m", metavar="MODEL", help="Only this model; repeatable.")
    ] = None,
    case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this case; repeatable.")] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="Only cases of this group.")] = None,
    outcome: Annotated[Outcome | None, typer.Option(help="Only cases where a call ended so.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only cases that a model failed.")] = False,
    disagree: Annotated[
        bool, typer.Option("--disagree", help="Only cases with a pass and a failure.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"At most N cases. [default: {_SCREENFUL}; all in JSON]"),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Whole answers and tool results, with any reasoning.")
    ] = False,
    format_: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Show the cases behind a number, answers side by side."""
    from callsite.project import Project
    from callsite.report.show import Selection, render_cases, select_cases

    selection = Selection(
        sites=split_names(site or []),
        models=split_names(model or []),
        cases=case or (),
        group=group,
        outcome=outcome,
        failed=failed,
        disagree=disagree,
    )
    most = limit or (None if format_ == "json" else _SCREENFUL)
    cases, matching = select_cases(Project.load(config).results(), selection, most)
    if format_ == "json":
        say(json.dumps({"cases": cases}, indent=2, default=str))
    elif cases:
        say(render_cases(cases, shutil.get_terminal_size((100, 24)).columns, whole=full))
    else:
        say("No answers match. Loosen the filters, or get answers with `callsite run`.")
    if matching > len(cases):
        warn(
            f"Showing {len(cases):,} of {matching:,} cases. Raise --limit, or narrow with --site or --failed."
        )
