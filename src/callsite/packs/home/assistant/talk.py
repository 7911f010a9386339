"""Answering what is not about the home's state: small talk, general knowledge and advice."""

import re

from callsite.extension import printable
from callsite.packs.home.assist.claims import claims_done
from callsite.packs.home.assistant.commands import orders_in
from callsite.packs.home.assistant.models import Models
from callsite.packs.home.assistant.wording import DATA
from callsite.packs.home.hass.hub import Hub
from callsite.packs.home.languages import is_english

NOT_UNDERSTOOD = 'I did not understand that, so nothing was changed. Say "help" to see what I can do.'
_DID = (
    r"(?:turn|switch|set|dimm?|open|clos|lock|unlock|arm|disarm|start|stopp?|paus|creat|delet|remov|schedul|"
    r"activat|adjust|chang|add|enabl|disabl|restart|updat|remind|notif(?:y|i)|alert|let you know|"
    r"monitor|play|mut|lower|rais|increas|decreas|shut|put|cancell?)(?:e|ed|ing)?"
)
_CLAIM = re.compile(
    rf"\bdone\b|\ball set\b|\b(?:I|we)(?:'ve|'ll|'m| have| will| am)?(?: now| just| already)? {_DID}\b|"
    rf"\b(?:has|have) been {_DID}\b|\b(?:is|are) now\b|"
    rf"(?:^|[.!,] ){_DID}(?:(?<=ed)|(?<=ng)) (?:on|off|the|your)\b",
    re.IGNORECASE,
)


async def talk(hub: Hub, models: Models, text: str) -> str:
    """A command that was taken for talk gets no model's answer, as that would be "Done"."""
    if any(found.profiles and found.order.aims for found in orders_in(hub, text)):
        return NOT_UNDERSTOOD
    system = (DATA / "chat.txt").read_text(encoding="utf-8").strip()
    answer = printable((await models.write("chat", text, system, hub.home)).strip())
    if not answer:
        return NOT_UNDERSTOOD
    # In other languages a claim is known by one word, which small talk may hold too.
    about_home = not is_english(hub.home.language) and hub.home.shortlist(text)
    if not (
        _CLAIM.search(answer.replace("\u2019", "'"))
        or (about_home and claims_done(answer, hub.home.language))
    ):
        return answer
    # A short claim is all that the answer says. In a long one, it is more likely a turn of phrase.
    return NOT_UNDERSTOOD if len(answer) < 300 else f"{answer}\n(Nothing in the home was changed.)"
