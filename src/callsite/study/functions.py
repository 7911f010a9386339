"""Making a tool out of a plain function's signature and docstring."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from callsite.core.chat import Json
from callsite.core.errors import CallsiteError
from callsite.core.tool import Tool, ToolError


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and are paid for in every step."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def function_tool(function: Callable[..., Any], where: str) -> Tool:
    inner = getattr(function, "func", function)  # A partial has no name or docstring of its own.
    name = getattr(inner, "__name__", type(inner).__name__)
    try:
        fields = _fields(function, inner)
        arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = arguments.model_json_schema(schema_generator=_Untitled)
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise CallsiteError(
            f'{where}: no schema can be made for the tool "{name}": {cause}. '
            "Give its parameters names and plain types, or wrap it in callsite.Tool."
        ) from None
    del schema["title"]

    def run(**given: Any) -> Any:
        try:
            parsed = arguments.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError("; ".join(faults)) from None
        return function(
            **{str(field.alias): getattr(parsed, key) for key, field in arguments.model_fields.items()}
        )

    return Tool(name, inspect.getdoc(inner) or "", _inlined(schema), run)


def _fields(function: Callable[..., Any], inner: Any) -> dict[str, Any]:
    """Each parameter goes by an alias, since pydantic keeps names such as "json" and "schema" for itself."""
    routine = inner if inspect.isroutine(inner) else inner.__call__
    hints = get_type_hints(routine, include_extras=True)
    fields: dict[str, Any] = {}
    for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f'"{name}" cannot be passed by name')
        # What a partial has bound, such as a token, is not the model's to see or set.
        bound = name in getattr(function, "keywords", ())
        if not bound and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"field{number}"] = (Annotated[hints.get(name, Any), Field(alias=name)], default)
    return fields


def _inlined(schema: Json) -> Json:
    """Ollama drops `$ref`, so each is replaced by what it names, unless it names itself."""
    definitions = schema.get("$defs", {})

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            name = reference.removeprefix("#/$defs/")
            if name in inside:
                raise RecursionError
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return expand(definitions[name] | rest, (*inside, name))
        return {key: expand(value, inside) for key, value in node.items() if key != "$defs"}

    try:
        return dict(expand(schema, ()))
    except RecursionError:
        return schema
