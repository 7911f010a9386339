"""`callsite cases`: one subcommand for each way to make cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callsite.cli.common import ConfigOption, recording_config, say, warn
from callsite.core.errors import CallsiteError, suggest
from callsite.core.text import as_text, count

if TYPE_CHECKING:
    from callsite.core.case import Case
    from callsite.core.score import Scorer

command = typer.Typer(help="Make cases.", no_args_is_help=True, rich_markup_mode=None)

SitesOption = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this site; repeatable.")]


@command.command("from-traffic")
def from_traffic(
    config: ConfigOption = None,
    site: SitesOption = None,
    max_cases: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most cases that a site gets.")
    ] = 1000,
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace addresses, telephone and card numbers, and secrets.")
    ] = False,
    redact_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Redact, and replace this too; repeatable.")
    ] = None,
) -> None:
    """Make cases from the calls that `serve --record` stored."""
    from callsite.traffic.cases.project import CaseWriter
    from callsite.traffic.cases.redact import Redactor
    from callsite.traffic.sites import describe_span, reading

    path = recording_config(config)
    redactor = Redactor(redact_pattern or ()) if redact or redact_pattern else None
    with reading(path.parent) as connection:
        writer = CaseWriter(path, connection, redactor)
        for each in writer.choose(site or ()):
            for line in writer.write(each, max_cases):
                say(line)
    whose = next(iter(writer.references)) if len(writer.references) == 1 else "each site's reference"
    say(f"\nThe keys are {whose}'s own answers, so results show agreement with it, not accuracy,")
    say("until you check them with `callsite cases confirm`.")
    if writer.seen.days <= 1:
        say(
            f"The traffic spans {describe_span(writer.seen.span_s)}, so calls_per_day is just the calls seen."
        )
        say(f"For a true cost per month, correct it in {path}.")
    say("The case files hold your prompts, so git ignores them. Read them before you share them.")
    say("Next: `callsite run`, then `callsite plan`.")


@command.command()
def confirm(
    config: ConfigOption = None,
    site: SitesOption = None,
    case: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Confirm this case without asking; repeatable.")
    ] = None,
    all_: Annotated[bool, typer.Option("--all", help="Confirm every key without asking.")] = False,
) -> None:
    """Check the keys that are a model's own answers, so that agreement becomes accuracy."""
    from callsite.config.load import config_path, load_config
    from callsite.project import Project
    from callsite.traffic.cases.confirm import confirm_keys

    path = config_path(config)
    files = {name: each.cases for name, each in load_config(path).sites.items() if each.cases}
    studied = Project.load(path).study.sites
    _check_known("site with a case file", site or (), list(files))
    names = list(dict.fromkeys(site or files))
    _check_known("case", case or (), [each.id for name in names for each in studied[name].site.cases])
    for name in names:
        waiting = [each for each in studied[name].site.cases if not each.confirmed]
        keys: dict[str, Any] = {each.id: None for each in waiting if (each.id in case if case else all_)}
        try:
            going_on = bool(all_ or case) or _ask(name, waiting, studied[name].scorer, keys)
        finally:
            if keys:
                confirm_keys(path.parent / Path(files[name]).expanduser(), keys)
            say(f"{name}: confirmed {count(len(keys), 'key')}; {len(waiting) - len(keys):,} left.")
        if not going_on:
            break


def _check_known(kind: str, given: Sequence[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise CallsiteError(f'There is no {kind} "{name}". {suggest(name, known[:50])}')


def _ask(site: str, cases: list["Case"], scorer: "Scorer", keys: dict[str, Any]) -> bool:
    """Fills `keys` as the user answers. False when they want to stop."""
    from callsite.traffic.cases.confirm import question

    for number, case in enumerate(cases, 1):
        warn(
            f"\n{site}, {number} of {len(cases)} ({case.id})\n{question(case)}\nKey: {as_text(case.expected)}"
        )
        try:
            while (choice := _read("Is it right? [y]es, [e]dit, [s]kip, [q]uit:")[:1].lower()) not in set(
                "yesq"
            ):
                pass
            if choice in "ye":
                keys[case.id] = _read_key(scorer) if choice == "e" else None
        except EOFError:
            warn("The input has ended. To confirm without being asked, use --case ID or --all.")
            return False
        if choice == "q":
            return False
    return True


def _read_key(scorer: "Scorer") -> Any:
    from callsite.scoring.keys import from_cell

    while True:
        try:
            if text := _read("The right key:"):
                return (scorer.read_key or from_cell)(text)
        except ValueError as error:
            warn(str(error))


def _read(prompt: str) -> str:
    warn(prompt)
    return input().strip()
