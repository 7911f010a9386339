"""Comparing JSON values, and pairing what was expected with what was given."""

import math
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from callsite.scoring.keys import plain_text, show

Wanted = TypeVar("Wanted")
Given = TypeVar("Given")

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def difference(wanted: Any, given: Any, path: str = "", *, quoted_numbers: bool = False) -> str | None:
    """The first way in which two JSON values differ, in words, or None when they are equal.

    30 equals 30.0, and true does not equal 1. With `quoted_numbers`, "30" equals 30 too.
    """
    where = path or "the answer"
    if isinstance(wanted, Mapping) and isinstance(given, Mapping):
        prefix = f"{path}." if path else ""
        for name in wanted:
            if name not in given:
                return f"{prefix}{name} is missing, and should be {show(wanted[name])}"
        for name in given:
            if name not in wanted:
                return f"{prefix}{name} was not asked for"
        inner = [(wanted[name], given[name], f"{prefix}{name}") for name in wanted]
    elif isinstance(wanted, list | tuple) and isinstance(given, list | tuple) and len(wanted) == len(given):
        inner = [(one, given[index], f"{path}[{index}]") for index, one in enumerate(wanted)]
    elif _same_scalar(wanted, given, quoted_numbers):
        return None
    else:
        return f"{where} is {show(given)}, not {show(wanted)}"
    return next(filter(None, (difference(*item, quoted_numbers=quoted_numbers) for item in inner)), None)


def _same_scalar(wanted: Any, given: Any, quoted_numbers: bool) -> bool:
    if isinstance(wanted, bool) or isinstance(given, bool):
        return wanted is given
    if quoted_numbers and isinstance(wanted, str) != isinstance(given, str):
        wanted, given = (
            float(v) if isinstance(v, str) and _NUMBER.fullmatch(v) else v for v in (wanted, given)
        )
    if isinstance(wanted, float) and isinstance(given, float):
        return math.isclose(wanted, given, rel_tol=1e-14)
    if isinstance(wanted, str) and isinstance(given, str):
        return wanted == given or plain_text(wanted) == plain_text(given)
    return bool(wanted == given)


def unpaired(
    wanted: Sequence[Wanted], given: Sequence[Given], fits: Callable[[Wanted, Given], bool]
) -> tuple[list[Wanted], list[Given]]:
    """The items on each side that a maximum bipartite matching leaves unmatched.

    Greedy matching fails: a key that accepts either of two items may take the one that another key needs.
    """
    options = [[index for index, item in enumerate(given) if fits(want, item)] for want in wanted]
    owner: dict[int, int] = {}
    missing = [want for index, want in enumerate(wanted) if not _augment(index, options, owner)]
    return missing, [item for index, item in enumerate(given) if index not in owner]


def _augment(start: int, options: list[list[int]], owner: dict[int, int]) -> bool:
    """Matches `start` along an augmenting path, if there is one."""
    reached: dict[int, tuple[int, int | None]] = {}
    queue: deque[tuple[int, int | None]] = deque([(start, None)])
    while queue:
        seeker, held = queue.popleft()
        for option in options[seeker]:
            if option in reached:
                continue
            reached[option] = (seeker, held)
            if option in owner:
                queue.append((owner[option], option))
                continue
            freed: int | None = option
            while freed is not None:
                taker, released = reached[freed]
                owner[freed] = taker
                freed = released
            return True
    return False
