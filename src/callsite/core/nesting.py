"""How deeply a value from a file or a model may be nested, so that no later walk of it overflows."""

from typing import Any

MAX_DEPTH = 100


def too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return room == 0 or any(too_deep(item, room - 1) for item in items)
