"""The tests that an actuator makes of a message and of the home."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


def look_up(data: Any, path: str) -> Any:
    """The value at a key, or at a dotted path of keys."""
    if isinstance(data, Mapping) and path in data:
        return data[path]
    for key in path.split("."):
        data = data.get(key) if isinstance(data, Mapping) else None
    return data


def compare(actual: Any, name: str, wanted: Any) -> bool:
    """Numbers compare as numbers even when they are text, as every Home Assistant state is."""
    if actual is None:
        return wanted is None and name == "eq"
    numbers = _number(actual), _number(wanted)
    if None not in numbers:
        return bool(OPERATORS[name](*numbers))
    # "unavailable" is not above 25, although it sorts after it.
    return name in ("eq", "ne") and bool(OPERATORS[name](actual, wanted))


def passes(actual: Any, wanted: Any) -> bool:
    """`wanted` is a value, a list of values to choose from, `{operator: value}`, or `{field: wanted}`."""
    if isinstance(wanted, Mapping):
        return all(
            compare(actual, key, value) if key in OPERATORS else passes(look_up(actual, key), value)
            for key, value in wanted.items()
        )
    if isinstance(wanted, list) and not isinstance(actual, list):
        return any(passes(actual, choice) for choice in wanted)
    return compare(actual, "eq", wanted)


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
