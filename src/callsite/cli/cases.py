"""`callsite cases`: one subcommand for each way to make cases."""

import typer

from callsite.cli import cases_confirm, cases_from_home, cases_from_traffic, cases_sweep

command = typer.Typer(help="Make cases.", no_args_is_help=True, rich_markup_mode=None)
command.command("from-traffic")(cases_from_traffic.command)
command.command("confirm")(cases_confirm.command)
command.command("from-home")(cases_from_home.command)
command.command("sweep")(cases_sweep.command)
