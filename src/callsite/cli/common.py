"""What every command shares: its options, its exit statuses and its two streams."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from callsite.core.errors import CallsiteError
from callsite.core.text import printable

CHECK_FAILED = 1
BAD_INPUT = 2
STOPPED_EARLY = 3

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="The config. [default: ./callsite.toml]"),
]
BudgetOption = Annotated[float | None, typer.Option(metavar="USD", help="Stop before this run costs more.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="List the calls and their cost; make none.")]
HostOption = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key in CALLSITE_API_KEY.")
]
PortOption = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")]


def split_names(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def say(text: str = "") -> None:
    """Results go to standard output."""
    try:
        print(printable(text), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = io.StringIO()  # Else the write fails once more at exit.
        raise CallsiteError(
            f"standard output: cannot be written ({error.strerror}). Check free space."
        ) from error


def warn(text: str) -> None:
    """Progress, warnings and errors go to standard error."""
    print(printable(text), file=sys.stderr, flush=True)
