"""What the readers of plans and scenarios share."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Part(BaseModel, frozen=True, allow_inf_nan=False):
    """A part of a plan. Models often write null for a field that they do not use."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, Mapping) else data


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f'"{place}" is missing'
    if problem["type"] == "extra_forbidden":
        return f'"{place}" is not a known field'
    cause = problem["msg"].removeprefix("Value error, ")
    return f'"{place}": {cause}' if place else cause
