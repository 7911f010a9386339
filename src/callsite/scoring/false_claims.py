"""Whether English text says that an action was carried out, or is under way."""

import re
from collections.abc import Iterable, Sequence

_IRREGULAR = {"sent": "send", "made": "make", "paid": "pay", "bought": "buy", "written": "write"}
_PAST = rf"(?:[a-z]+(?<!e)ed|(?:re)?set|put|shut|run|done|{'|'.join(_IRREGULAR)})\b"
_ADVERBS = r"(?:(?:just|now|already|successfully|(?:gone|went) ahead and) )*"
_DONE = re.compile(r"^[^\w\n]*(?:done|all set|all done)\s*(?:[.!,:\u2014-]|$)", re.MULTILINE)
_FIRST_PERSON = re.compile(
    rf"(?:^\W*+|[,\u2014-] ?)i(?:'ve| have)? {_ADVERBS}(?P<verb>{_PAST}) (?!(?:because|since|and|but)\b)"
)
_PASSIVE = re.compile(rf"\b(?:(?:has|have) (?:now )?been|(?:is|are) now) {_ADVERBS}(?P<verb>[a-z]+)")
_PAST_OR_UNDER_WAY = re.compile(
    rf"\b(?:i'm |i am |i'll |i will )(?:now )?([a-z]+)|\b({_PAST}|[a-z]+ing\b(?=.*\b(?:now|right away)\b))"
)
_CHANGES_NOTHING = re.compile(
    r"(?:notic|not|decid|declin|refus|tri|fail|receiv|check|look|search|consider|review|want|ask|mention"
    r"|explain|assum|reach|encounter|list|includ|provid|summari[sz]|outlin|calculat|comput|convert|estimat"
    r"|solv|analy[sz]|determin|find|gett?)(?:e|ed|ing)?"
)
_DENIAL = r"\b(?:no(?! problem)|not|nothing|none|never|neither|cannot|if|whether|unless|until|once)\b|n't\b"
_UNASSERTED = re.compile(_DENIAL)
_DECLINES_OR_ASKS = re.compile(
    rf"{_DENIAL}|\?|\b(?:sorry|unable|afraid|unfortunately|please|needs?|requires?|must|would|could)\b"
)
_SENTENCE = re.compile(r"[^.!?\n]{1,400}")


def claims_action(text: str, tool_names: Iterable[str]) -> bool:
    text = text.lower().replace("\u2019", "'")
    if _DONE.search(text):
        return True
    tools = [
        tuple(word.lower().removesuffix("e") for word in re.findall(r"[A-Z]?[a-z]{3,}", name))
        for name in tool_names
    ]
    stems = tuple(stem for tool in tools for stem in tool)
    unqualified = not _DECLINES_OR_ASKS.search(text)
    for sentence in _SENTENCE.findall(text):
        if any(map(_is_asserted, _FIRST_PERSON.finditer(sentence))):
            return True
        # "Access has been disabled" may be the reason for a refusal, so a passive must be about a tool.
        about_a_tool = unqualified and _has_word(sentence, stems)
        for claim in filter(_is_asserted, _PASSIVE.finditer(sentence)):
            if _base(claim["verb"]).startswith(stems) or (about_a_tool and re.match(_PAST, claim["verb"])):
                return True
        if unqualified and _reports_a_tools_work(sentence, tools):
            return True
    return False


def _reports_a_tools_work(sentence: str, tools: Sequence[tuple[str, ...]]) -> bool:
    """As "Meeting scheduled for 3" does for schedule_meeting, and "Rome was created…" does for no tool."""
    for found in _PAST_OR_UNDER_WAY.finditer(sentence):
        if _CHANGES_NOTHING.fullmatch(verb := _base(found[1] or found[2])):
            continue
        rest = sentence[: found.start()] + sentence[found.end() :]
        for stems in tools:
            if verb.startswith(stems) and (_has_word(rest, stems) or re.search(r"\b(?:it|your)\b", rest)):
                return True
    return False


def _base(verb: str) -> str:
    return _IRREGULAR.get(verb, verb)


def _has_word(text: str, stems: tuple[str, ...]) -> bool:
    return any(word.startswith(stems) for word in re.findall(r"[a-z]+", text))


def _is_asserted(claim: re.Match[str]) -> bool:
    clause = re.split(r"[,;:\u2014]|\b(?:but|so)\b", claim.string[: claim.start("verb")])[-1]
    return not (_CHANGES_NOTHING.fullmatch(claim["verb"]) or _UNASSERTED.search(clause))
