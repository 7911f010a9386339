"""A tool that a site's model may call."""

from collections.abc import Callable
from dataclasses import dataclass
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
