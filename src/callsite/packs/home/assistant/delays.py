"""Reading "in two minutes" and "for half an hour" out of a command."""

import re
from dataclasses import dataclass

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBERS = {
    **{word: n for n, word in enumerate(f"{_ONES} sixteen seventeen eighteen nineteen".split())},
    **{
        word: 10 * n
        for n, word in enumerate(
            ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2
        )
    },
}
_FRACTIONS = {"half": 0.5, "quarter": 0.25, "couple": 2, "few": 3}
_SIZES = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_WORD = rf"(?:{'|'.join(_NUMBERS)})\b"
_AMOUNT = (
    rf"(?:\d{{1,6}}(?:\.\d+)?|{_WORD}(?:[ -]{_WORD})?|"
    r"(?:an? |three )?(?:half|quarters?|couple|few)(?: of)?(?: an?)?|an?\b)"
)
_HALF = r"(?: and a half)"
_PIECE = (
    rf"({_AMOUNT})({_HALF})?[ -]?(seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|(?<=\d)[smh])\b({_HALF})?"
)
SPAN = rf"(?:about |around |exactly |another )?(?:{_PIECE}(?:,? (?:and )?(?={_PIECE}))?)+"
_DELAY = re.compile(
    rf"\b(?:(?:in|after|wait(?: for)?) {SPAN}(?:'?s?'? time| from now| after that)?|"
    rf"{SPAN} (?:from now|later|after that))",
    re.IGNORECASE,
)
_LENGTH = re.compile(rf"\bfor (?:the next )?{SPAN}", re.IGNORECASE)
_EDGES = re.compile(r"^(?:[\s,]|and\b|then\b)+|[\s,]+$|\s+(?=[.,!?])", re.IGNORECASE)


@dataclass(frozen=True)
class Timing:
    rest: str
    """The command without its times."""
    delay: float | None = None
    length: float | None = None
    leading: bool = False
    """The delay comes first, and so holds for what follows too."""
    follows: bool = False
    """The delay counts from the command before: "five minutes later"."""


def read_timing(text: str) -> Timing:
    delay = _DELAY.search(text)
    rest = _without(text, delay)
    length = _LENGTH.search(rest)
    if delay is None:
        return Timing(_without(rest, length), None, length and _seconds(length[0]))
    return Timing(
        _without(rest, length),
        _seconds(delay[0]),
        length and _seconds(length[0]),
        leading=bool(re.fullmatch(r"(?i)(\W|please|and|then|also)*", text[: delay.start()])),
        follows=bool(re.search(r"(?i)later|after|wait|another", delay[0])),
    )


def _without(text: str, match: re.Match[str] | None) -> str:
    if match is None:
        return text
    return _EDGES.sub("", f"{text[: match.start()].rstrip(' ,')} {text[match.end() :].lstrip(' ,')}")


def _seconds(span: str) -> float:
    return sum(
        (_amount(amount) + 0.5 * bool(before or after)) * _SIZES[unit[0]]
        for amount, before, unit, after in re.findall(rf"\b{_PIECE}", span.lower())
    )


def _amount(text: str) -> float:
    if text[0].isdigit():
        return float(text)
    words = re.split(r"[ -]", text.replace("quarters", "quarter"))
    whole = sum(_NUMBERS.get(word, 0) for word in words) if any(word in _NUMBERS for word in words) else 1
    return whole * next((_FRACTIONS[word] for word in words if word in _FRACTIONS), 1)
