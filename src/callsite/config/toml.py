"""Reading a TOML file into a schema, with errors that name the key and the fix."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from callsite.core.errors import CallsiteError, suggest
from callsite.core.nesting import MAX_DEPTH, too_deep
from callsite.core.text_files import decode

MAX_BYTES = 16 * 2**20
# The parser takes quadratic time and memory over the parts of one dotted key.
_DEEP_KEY = re.compile(rf"^[ \t\[]*+(?:[\w-]++\.){{{MAX_DEPTH}}}", re.MULTILINE)


class Section(BaseModel):
    """A table in which an unknown key, or a value of the wrong type, is an error."""

    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


S = TypeVar("S", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    return _parse(read_source(path), path)


def read_source(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CallsiteError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(data) > MAX_BYTES:
        raise CallsiteError(
            f"{path}: it is larger than {MAX_BYTES >> 20} MiB. Move long prompts into a system_file."
        )
    return decode(data, str(path))


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        if not _DEEP_KEY.search(text) and not too_deep(tables := tomllib.loads(text)):
            return tables
    except tomllib.TOMLDecodeError as error:
        raise CallsiteError(f"{path}: not valid TOML: {error}. {_fix(text, str(error))}") from error
    except ValueError:
        raise CallsiteError(f"{path}: a number in it is too long. Put it in quotes.") from None
    except RecursionError:
        pass
    raise CallsiteError(f"{path}: it is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def _fix(text: str, error: str) -> str:
    if error.startswith("Cannot"):
        return "A table or a key may be given only once."
    if place := re.search(r"line (\d+), column (\d+)", error):
        rest = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
        if rest.startswith("```"):
            return "Remove the code fence."
        if rest.startswith("\r"):
            return "Save it with LF or CRLF line ends."
        if rest and not rest[0].isascii() and not rest[0].isprintable():
            return f"There is an invisible character there, U+{ord(rest[0]):04X}. Type that part again."
    return "Text needs straight quotes, a Windows path 'single' ones, and a number no commas."


def validate(schema: type[S], data: Mapping[str, Any], where: str) -> S:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key is reported as both unknown and missing. Show only the first.
        misspelt = {problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"}
        lines = [
            f"{where}: {_explain(schema, problem)}"
            for problem in problems
            if problem["type"] != "missing" or problem["loc"][:-1] not in misspelt
        ]
        raise CallsiteError("\n".join(dict.fromkeys(lines))) from None


def _explain(schema: type[Section], problem: Mapping[str, Any]) -> str:
    path = problem["loc"]
    place = ".".join(str(part) for part in path)
    if problem["type"] == "extra_forbidden":
        keys = _keys_at(schema, path[:-1])
        if isinstance(problem["input"], dict) and len(path) > 2 and str(path[-1])[:1].isdigit():
            return f'{place}: a name with a dot needs quotes, as in [{path[0]}."{path[1]}.{path[2]}"].'
        if path[-1] in ("api_key", "key", "token"):
            return f"{place}: keys never go in this file. Name a variable that holds it, with api_key_env."
        # In a nested table, such as a variant, moving the key would change its meaning.
        if len(path) <= 3 and (right := _right_place(schema, str(path[-1]))):
            return f"{place}: this key does not go here. Move it {right}."
        return f"{place}: unknown key. {suggest(str(path[-1]), keys)}"
    if problem["type"] == "missing":
        return f"{place} is missing. Add it."
    if problem["type"] == "value_error":
        return f"{place}: {problem['ctx']['error']}" if place else str(problem["ctx"]["error"])
    if problem["type"] in ("model_type", "dict_type"):
        some = ", ".join(_keys_at(schema, path)[:2]) if problem["type"] == "model_type" else ""
        return f"{place}: must be a table, such as [{place}] with its keys below{some and f' ({some}, …)'}."
    rule = re.sub(r"^\w+ should", "must", problem["msg"])
    return f"{place}: {rule}, not {problem['input']!r:.60}."


def _right_place(schema: type[Section], key: str) -> str | None:
    """The table that a misplaced key belongs in."""
    if key in schema.model_fields:
        is_table = any(_sections(schema.model_fields[key].annotation))
        return None if is_table else "to the top of the file, above the first [table]"
    tables = [
        f"[{name}.NAME]"
        for name, field in schema.model_fields.items()
        if getattr(field.annotation, "__origin__", None) is dict
        if any(key in section.model_fields for section in _sections(field.annotation))
    ]
    return f"under {tables[0]}" if tables else None


def _keys_at(schema: type[Section], path: Sequence[str | int]) -> list[str]:
    parts = iter(path)
    for part in parts:
        field = schema.model_fields.get(str(part))
        if field is not None:
            schema = next(_sections(field.annotation), schema)
            if getattr(field.annotation, "__origin__", None) in (dict, list):
                next(parts, None)  # The user's own name for the table.
    return list(schema.model_fields)


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
