"""The options under `[packs.assist]`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from callsite.extension import CallsiteError, as_text, shorten, suggest
from callsite.packs.home.languages import LANGUAGE_TAG

VARIANTS = ("shortlist", "guard", "shortlist+guard")


@dataclass(frozen=True, kw_only=True)
class Options:
    variants: Sequence[str] = ("guard", "shortlist+guard")
    language: str = "en"
    entrances: Sequence[str] = ()
    allow_tools: Sequence[str] = ()
    notice: str | None = None
    address: str | None = None
    token_env: str = "HA_TOKEN"


def read_options(given: Mapping[str, Any]) -> Options:
    names = [field.name for field in fields(Options)]
    for name, value in given.items():
        if name not in names:
            raise CallsiteError(f'[packs.assist]: "{name}" is not an option. {suggest(name, names)}')
        if isinstance(getattr(Options, name), tuple):
            fix = "Give a list of names."
            sound = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
        else:
            fix, sound = "Give some text.", isinstance(value, str) and bool(value.strip())
        if not sound:
            raise CallsiteError(f'[packs.assist]: "{name}" cannot be {shorten(as_text(value), 60)}. {fix}')
    options = Options(**given)
    if not LANGUAGE_TAG.fullmatch(options.language):
        raise CallsiteError(
            f'[packs.assist]: "language" cannot be {shorten(options.language, 60)}. Give a tag, such as "de".'
        )
    if options.address and not options.address.startswith(("http://", "https://")):
        raise CallsiteError(
            '[packs.assist]: "address" needs its scheme, as in "http://homeassistant.local:8123".'
        )
    if not options.token_env.isidentifier():
        raise CallsiteError('[packs.assist]: "token_env" takes the name of a variable, not the token itself.')
    for name in options.variants:
        if name not in VARIANTS:
            raise CallsiteError(f'[packs.assist]: there is no variant "{name}". {suggest(name, VARIANTS)}')
    return options
