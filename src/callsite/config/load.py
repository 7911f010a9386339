"""Finding and reading `callsite.toml`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callsite.config.schema import CONFIG_NAME, Config
from callsite.config.toml import read_toml, validate
from callsite.core.errors import CallsiteError


def config_path(given: str | Path | None) -> Path:
    path = Path(given or CONFIG_NAME).expanduser()
    return path / CONFIG_NAME if path.is_dir() else path


def ensure_config(path: Path) -> None:
    """Makes the folder a project. An empty config is enough to record traffic."""
    if not path.exists():
        try:
            path.write_text("# `callsite optimize` adds the models and sites that were seen.\n")
        except OSError as error:
            raise CallsiteError(
                f"{path}: cannot be written ({error.strerror}). Use another folder."
            ) from None


def is_input(file: Path, config: Path) -> bool:
    """Whether this is the config, or a file that it names."""
    if not (file.is_file() and config.is_file()):
        return False
    for text in (config.name, *_strings(read_toml(config))):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # Most strings are not paths.
            if file.samefile(config.parent / Path(text).expanduser()):
                return True
    return False


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def load_config(path: Path) -> Config:
    if not path.exists():
        raise CallsiteError(
            f'{path}: no such file. Start a project with "callsite init", name a config with --config, '
            'or try "callsite demo --quick".'
        )
    return validate(Config, read_toml(path), str(path))
