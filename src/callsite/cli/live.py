"""`callsite live`"""

import typer

from callsite.cli import live_judge, live_run

command = typer.Typer(
    help="Check routings on a running assistant.", no_args_is_help=True, rich_markup_mode=None
)
command.command("run")(live_run.command)
command.command("judge")(live_judge.command)
