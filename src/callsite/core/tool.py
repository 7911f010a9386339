"""A tool that a site's model may call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from callsite.core.chat import Json


class ToolError(Exception):
    """A tool raises it to reject its arguments. The model is shown the message, and may try again.

    A tool whose backend is down raises `CallFailed` instead, which leaves the case out of accuracy.
    """


@dataclass(frozen=True)
class Tool:
    """For when a plain function's signature and docstring do not say enough."""

    name: str
    description: str
    parameters: Json
    """A JSON schema. Arguments that break it are rejected before `run` is called."""
    run: Callable[..., Any]
    """Takes the arguments by name, may be async, and returns text or anything that JSON can hold."""

    @property
    def schema(self) -> Json:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True, kw_only=True)
class McpServer:
    """A program that offers tools over stdio. It is started in the project's folder."""

    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """Beside a few basics such as PATH, it gets only these. `${NAME}` in a value is read from ours."""
    only: Sequence[str] | None = None
    """The tools that the model is offered. By default, all."""
