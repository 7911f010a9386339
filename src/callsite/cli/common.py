"""What every command shares: its options, its exit statuses and its two streams."""

import io
import shutil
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
UpstreamOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PROVIDER=URL",
        help="Where your application reaches a provider, if not at its usual address; repeatable.",
    ),
]
RoutesOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The routes. [default: routes.toml beside the config]")
]


def recording_config(given: Path | None) -> Path:
    """The config's path, for a command that reads recorded calls."""
    from callsite.config.load import config_path

    if not (path := config_path(given)).exists():
        raise CallsiteError(
            f"{path}: no such file, so no calls are recorded here. Point your application at"
            " `callsite serve --record`, or bring in its traces with `callsite import`."
        )
    return path


def read_upstreams(given: list[str] | None) -> dict[str, str]:
    if not given:
        return {}
    from callsite.config.schema import Config
    from callsite.config.toml import validate

    if not all("=" in text for text in given):
        raise CallsiteError(
            "--upstream needs a provider and an address, as in openai=http://127.0.0.1:8080/v1."
        )
    return validate(Config, {"upstreams": dict(text.split("=", 1) for text in given)}, "--upstream").upstreams


def save_upstreams(config: Path, upstreams: dict[str, str]) -> None:
    if upstreams:
        from callsite.config.editing import with_upstreams
        from callsite.config.load import load_config
        from callsite.store.files import write_file

        if not upstreams.items() <= load_config(config).upstreams.items():
            write_file(config, with_upstreams(config, upstreams))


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


def terminal_width() -> int:
    return min(120, max(40, shutil.get_terminal_size((100, 24)).columns))


async def announce_and_wait(address: str, hint: str) -> None:
    """Prints where a server listens, and returns on Ctrl-C or SIGTERM."""
    import asyncio
    import signal

    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    say(f"Listening on {address}")
    warn(hint)
    await stopping.wait()
