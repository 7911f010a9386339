"""Wording for what pydantic rejects."""

from pydantic import ValidationError


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f'"{place}" is missing'
    if problem["type"] == "extra_forbidden":
        return f'"{place}" is not a known field'
    cause = problem["msg"].removeprefix("Value error, ")
    return f'"{place}": {cause}' if place else cause
