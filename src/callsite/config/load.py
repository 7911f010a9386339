"""Finding and reading `callsite.toml`."""

from pathlib import Path

from callsite.config.schema import CONFIG_NAME, Config
from callsite.config.toml import read_toml, validate
from callsite.core.errors import CallsiteError


def config_path(given: str | Path | None) -> Path:
    path = Path(given or CONFIG_NAME)
    return path / CONFIG_NAME if path.is_dir() else path


def load_config(path: Path) -> Config:
    if not path.exists():
        raise CallsiteError(
            f'{path}: no such file. Start a project with "callsite init", name a config with --config, '
            'or try "callsite demo --quick".'
        )
    return validate(Config, read_toml(path), str(path))
