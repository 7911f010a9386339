"""`callsite cases from-assist`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callsite.extension import CallsiteError, Case, count
from callsite.extension.commands import ConfigOption, say

if TYPE_CHECKING:
    from callsite.packs.home.assist.cases import Made
    from callsite.packs.home.assist.inventory import Inventory


def command(
    address: Annotated[
        str | None,
        typer.Argument(
            metavar="[ADDRESS]",
            help="Your Home Assistant, which tells floors, device classes and what is hidden. "
            '[default: "address" of [packs.assist]]',
        ),
    ] = None,
    config: ConfigOption = None,
    dataset: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Take the homes and sentences from home-assistant-datasets."),
    ] = None,
    token_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The variable that holds the token. [default: HA_TOKEN]"),
    ] = None,
    max_cases: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most cases from traffic, and the most from entities.")
    ] = 100,
) -> None:
    """Make cases from the calls of Home Assistant's Assist that `serve --record` stored."""
    from callsite.extension.files import config_path, load_config, with_table, write_file
    from callsite.packs.home.assist.cases import own_cases, template_in
    from callsite.packs.home.assist.dataset import dataset_cases
    from callsite.packs.home.assist.inventory import Inventory
    from callsite.packs.home.assist.options import read_options
    from callsite.packs.home.assist.pack import SITE
    from callsite.packs.home.hass.link import check_not_address, read_token
    from callsite.packs.home.hass.registry import read_registry
    from callsite.packs.home.languages import is_english

    path = config_path(config)
    settings = load_config(path)
    options = read_options(settings.packs[SITE].model_extra or {} if SITE in settings.packs else {})
    home = None
    if address := address or options.address:
        check_not_address(address)
        home = Inventory(read_registry(address, read_token(token_env or options.token_env)))
    template = template_in(path.parent, home, options)
    if dataset:
        label = f"cases/{dataset.resolve().name}.jsonl"
        new = _add(dataset_cases(dataset, template), path.parent, label, None)
    else:
        if not is_english(options.language):
            say("Commands for your entities can only be written in English, so all cases are from traffic.")
        label = f"cases/{SITE}.jsonl"
        new = _add(own_cases(path.parent, template, home, max_cases, options), path.parent, label, home)
    if SITE not in settings.packs:
        write_file(path, with_table(path, "packs", SITE, {}, {}))
    if SITE not in settings.sites:
        write_file(path, with_table(path, "sites", SITE, {"cases": label}, {}))
    elif settings.sites[SITE].cases != label:
        say(f'To run these, set cases = "{label}" under [sites.{SITE}].')
    if any(not case.confirmed for case in new):
        say(
            "The keys of the traffic cases are what your model did. Check them with `callsite cases confirm`."
        )
    if not options.address:
        say(
            "Assist lists hidden entities that are still exposed. To keep them from models and recordings, "
            'set "address" under [packs.assist].'
        )
    say("Next: `callsite run`, then `callsite plan`.")


def _add(made: "Made", folder: Path, label: str, home: "Inventory | None") -> list[Case]:
    """Adds the cases that the file lacks, and returns them."""
    from callsite.extension.files import dump_cases, read_cases, read_text, write_file
    from callsite.packs.home.assist.hidden import without_hidden

    file = folder / label
    text = read_text(file, label).strip() if file.exists() else ""
    stored = list(read_cases(file, label=label)) if text else []
    held = without_hidden(stored, home)
    if rewritten := held != stored:
        text = dump_cases(held).strip()
        say(f"Took hidden entities out of {label}, with {count(len(stored) - len(held), 'case')} about them.")
    ids = {case.id for case in held}
    new = [case for case in made.cases if case.id not in ids]
    groups = ", ".join(f"{number} {group}" for group, number in Counter(case.group for case in new).items())
    say(f"{count(len(new), 'new case')} in {label}{f': {groups}' if groups else ''}.")
    for reason, number in made.left_out.items():
        say(f"Left out {number:,} that {reason}.")
    if new or rewritten:
        write_file(file, (f"{text}\n" if text else "") + dump_cases(new), private=True, ignored=True)
    if not (new or held):
        raise CallsiteError("There are no cases. Expose some devices to Assist, and ask it to switch them.")
    return new
