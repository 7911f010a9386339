"""Where a home comes from: a running Home Assistant, a home file, or the pack."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from callsite.core.errors import CallsiteError
from callsite.packs.home.from_home.privacy import strip_identifiers
from callsite.packs.home.home import Home
from callsite.packs.home.lookup import find_home


def read_homes(sources: Sequence[str], token_variables: Sequence[str]) -> list[Home]:
    """The homes, without their identifiers. Each address takes the next variable's token."""
    addresses = sum("://" in source for source in sources)
    if addresses > len(token_variables):
        # With one token for both, each server would be handed the key to the other.
        raise CallsiteError("Each Home Assistant needs its own token. Give --token-env once for each.")
    tokens = [_token(variable) for variable in token_variables[:addresses]]
    return [
        _from_server(source, tokens.pop(0)) if "://" in source else _from_file(source) for source in sources
    ]


def _from_server(url: str, token: str) -> Home:
    from callsite.packs.home.from_home.registry import read_registry

    registry = read_registry(url, token)
    return strip_identifiers(list(registry.entities()), registry.identifiers())


def _from_file(source: str) -> Home:
    if re.fullmatch(r"[\w.-]+:\d+/?", source) and not Path(source).exists():
        raise CallsiteError(f'{source}: an address starts with its scheme. Write "http://{source}".')
    if source.startswith("eyJ") and len(source) > 100:
        raise CallsiteError(
            "That looks like a token. Put it in the variable HA_TOKEN, not on the command line."
        )
    return strip_identifiers(find_home(source, Path()).entities)


def _token(variable: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", variable):
        raise CallsiteError(
            '--token-env takes the name of a variable, such as "HA_TOKEN", not the token itself.'
        )
    if token := os.environ.get(variable, "").strip():
        return token
    raise CallsiteError(
        f"{variable} is not set. Make a long-lived access token under Security in your Home Assistant "
        f"profile, and put it in {variable}."
    )
