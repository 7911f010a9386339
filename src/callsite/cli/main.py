"""The `callsite` command."""

import sys
from importlib import import_module

import typer

from callsite.cli.common import BAD_INPUT, warn
from callsite.core.errors import CallsiteError

# Each is a module here whose `command` is a function, or a Typer of subcommands.
COMMANDS: list[str] = []


def build() -> typer.Typer:
    app = typer.Typer(
        help="Find the cheapest model that each of an agent's LLM calls can safely run on.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        command = import_module(f"callsite.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name.rstrip("_"))
        else:
            app.command(name.rstrip("_"))(command)
    return app


def main() -> None:
    try:
        build()(prog_name="callsite")
    except CallsiteError as error:
        warn(f"Error: {error}")
        sys.exit(BAD_INPUT)
