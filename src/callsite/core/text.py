"""Keeping text from users and models as text."""

import json
import re
from typing import Any, Literal
from unicodedata import normalize

# Control characters drive a terminal, direction marks reorder what it shows, and lone surrogates
# cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MANY_MARKS = re.compile(r"([^\w\s\x00-\x7f]{100})")


def normal(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Unicode's normal form. A long run of accents goes in pieces, as sorting one takes quadratic time."""
    return text if text.isascii() else "".join(normalize(form, p) for p in _MANY_MARKS.split(text))


def printable(text: str) -> str:
    """The text with anything that could drive a terminal written out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def shorten(text: str, width: int = 200) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 20].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float | None) -> str:
    """An amount that is never rounded to look free."""
    if amount is None:
        return "unknown"
    if amount == 0:
        return "$0"
    if abs(amount) < 0.0001:
        return "<$0.0001"
    return f"${amount:,.2f}" if abs(amount) >= 1 else f"${amount:.4f}"
