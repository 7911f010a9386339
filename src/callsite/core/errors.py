"""The errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES = 25


class CallsiteError(Exception):
    """Bad input. The message names the place, the cause and the fix, and is shown with no traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "X is unknown": the nearest choice, or else a list of them."""
    known = list(choices)
    folded = {choice.lower(): choice for choice in known}
    if close := get_close_matches(word.lower(), folded, n=1):
        return f'Did you mean "{folded[close[0]]}"?'
    if len(known) > _MOST_CHOICES:
        known[_MOST_CHOICES:] = [f"and {len(known) - _MOST_CHOICES:,} more"]
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
