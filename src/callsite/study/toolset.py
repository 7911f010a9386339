"""A site's tools, checked, by name."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from callsite.core.errors import CallsiteError
from callsite.core.tool import Tool
from callsite.study.functions import function_tool

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # What every provider takes.


def checked_tools(given: Iterable[Callable[..., Any] | Tool], where: str) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for each in given:
        if not isinstance(each, Tool) and not callable(each):
            raise CallsiteError(f"{where}: a tool must be a function or a callsite.Tool, not {each!r:.80}.")
        tool = each if isinstance(each, Tool) else function_tool(each, where)
        if not _NAME.fullmatch(tool.name):
            raise CallsiteError(
                f'{where}: "{tool.name}" cannot name a tool. Use up to 64 letters, digits, "_" and "-".'
            )
        if tools.setdefault(tool.name, tool) is not tool:
            raise CallsiteError(f'{where}: two tools are named "{tool.name}". Rename one.')
        _check_schema(tool, where)
    return tools


def _check_schema(tool: Tool, where: str) -> None:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    try:
        json.dumps(tool.parameters, allow_nan=False)
        validator_for(tool.parameters).check_schema(tool.parameters)
    except (SchemaError, TypeError, ValueError) as error:
        cause = getattr(error, "message", error)
        raise CallsiteError(
            f'{where}: the parameters of the tool "{tool.name}" are not a JSON schema: {cause}. Mend them.'
        ) from None
