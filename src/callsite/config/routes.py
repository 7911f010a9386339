"""routes.toml: which model serves each site."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from callsite.core.errors import CallsiteError, suggest

ROUTES_FILE = "routes.toml"
VERSION = 1

Name = Annotated[str, Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Route(_Table):
    model: Name
    """A model's name, or `model+variant`."""
    fallback: list[Name] = []


class Basis(_Table):
    """What a site's route was chosen on."""

    fingerprint: str
    """Of the site, its model and the reference together."""
    not_run: int = 0
    """How many of its cases had not been run."""


class Routes(_Table):
    version: int = VERSION
    default: Name | None = None
    """Serves the sites that have no route."""
    reference: Name | None = None
    routes: dict[str, Route] = {}
    limits: dict[str, Any] = {}
    """What the plan was held to. Only `callsite check` reads this and `evidence`."""
    evidence: dict[str, Basis] = {}


def load_routes(path: Path) -> Routes:
    try:
        raw = path.read_bytes()
        data = tomllib.loads(raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except FileNotFoundError:
        raise CallsiteError(f"{path}: there is no such file. Write it with `callsite plan`.") from None
    except OSError as error:
        raise CallsiteError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise CallsiteError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CallsiteError(
            f"{path}: is not valid TOML: {error}. Mend it, or run `callsite plan`."
        ) from error
    version = data.get("version", VERSION)
    if isinstance(version, int) and version > VERSION:
        raise CallsiteError(
            f"{path}: has format version {version}, and this callsite reads up to {VERSION}. Upgrade"
            " callsite."
        )
    try:
        routes = Routes.model_validate(data)
    except ValidationError as error:
        raise CallsiteError(f"{path}: {_explain(error)}") from error
    if not routes.routes and routes.default is None:
        raise CallsiteError(
            f'{path}: has no "default" and no [routes.SITE]. Add one, or run `callsite plan`.'
        )
    return routes


def _explain(error: ValidationError) -> str:
    # A misspelt key also leaves the right one missing, and the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        table = Routes if len(fault["loc"]) == 1 else Route if fault["loc"][0] == "routes" else Basis
        return f'"{place}" is not a known key. {suggest(str(fault["loc"][-1]), table.model_fields)}'
    if fault["type"] == "missing":
        return f'"{place}" is missing. Add it.'
    if fault["type"] == "model_type":
        return f'"{place}" must be a table. Write it as [{place}], with its keys on the lines below.'
    return f'"{place}": {fault["msg"]}.'
