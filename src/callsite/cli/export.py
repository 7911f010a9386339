"""`callsite export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from callsite.cli.common import ConfigOption, say, warn
from callsite.core.chat import Json
from callsite.core.errors import CallsiteError
from callsite.core.text import count


def command(
    config: ConfigOption = None,
    format_: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="[default: by the file's ending, or jsonl]"),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file for the records, or a FOLDER/ for cases too."
        ),
    ] = None,
) -> None:
    """Write every answer with its verdict, in the paper's record format."""
    from callsite.exchange.cells import as_csv
    from callsite.exchange.exporter import CASE_FIELDS, as_jsonl, export_cases, export_records
    from callsite.exchange.paper import RECORD_FIELDS
    from callsite.project import Project
    from callsite.store.files import write_file

    project = Project.load(config)
    results = project.results()
    records = export_records(project.study, results)
    if not records:
        raise CallsiteError(
            'There are no answers to export. Get some with "callsite run" or "callsite import".'
        )
    kind = format_ or ("csv" if output and output.lower().endswith(".csv") else "jsonl")

    def text(rows: list[Json], fields: tuple[str, ...]) -> str:
        return as_csv(rows, fields) if kind == "csv" else as_jsonl(rows)

    if output in (None, "-"):
        say(text(records, RECORD_FIELDS).removesuffix("\n"))
        return
    file = Path(output)
    if output.endswith(("/", "\\")) or file.is_dir():
        cases, case_file = export_cases(project.study, results), file / "benchmark" / f"cases.{kind}"
        write_file(case_file, text(cases, CASE_FIELDS))
        warn(f"Wrote {count(len(cases), 'case')} to {case_file}.")
        file = file / "results" / f"records.{kind}"
    write_file(file, text(records, RECORD_FIELDS))
    warn(f"Wrote {count(len(records), 'record')} to {file}.")
