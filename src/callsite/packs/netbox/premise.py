"""Whether an answer rejects a question's false premise, rather than giving up or inventing another."""

import re
from collections.abc import Collection

from callsite.packs.netbox.object_types import read_data
from callsite.scoring.mentions import find_mentions, plain, plain_name
from callsite.scoring.negation import tokens

ASSUMES = "false_premise"
"""The case's field that holds the name which its question wrongly assumes."""

_WORDS = {name: frozenset(words.split()) for name, words in read_data("rejection.toml").items()}
_CLAUSE_END = re.compile(r"[.!?;:,](?!\w)|[\n()|]| - |\b(?:but|so|because|since|and|therefore|although)\b")
_POINTER = re.compile(r"\b(?:that|this|the (?:specified|given|stated)) (?:site|location|tenant)\b")
# "No rack at York holds it" rejects the premise. "No rack is recorded for it at York" accepts it.
_HOLDER = re.compile(r"\b(no|any|none of the) (?:rack|interface)s? (?=(?:at|in|of|on) (?:the |site )*§0)")
_CLAIM = re.compile(r"\b(?:at|in|to|on|by|is|tenant|site|device):?(?: the)? [*`\"']*([A-Z]\w+|\w+-[\w-]*\d)")


def rejects(answer: str, question: str, premise: str, known: Collection[str]) -> bool:
    """`known` holds the words of the inventory's names, in lower case."""
    asked = set(tokens(plain(question)))
    for name in _CLAIM.findall(answer):
        if (word := plain_name(name)) not in known and word not in asked | _WORDS["plain"]:
            return False
    text = plain(answer).replace("§", " ")
    for mention in reversed(find_mentions(text, [plain_name(premise)])):
        text = f"{text[: mention.start]} §0 {text[mention.end :]}"
    text = _HOLDER.sub(r"\1 ", re.sub(" +", " ", _POINTER.sub("§0", text)))
    subjects = {word for word in asked if word in known or any(map(str.isdigit, word))}
    return any(_denies(tokens(clause), subjects) for clause in _CLAUSE_END.split(text))


def _denies(clause: list[str], subjects: set[str]) -> bool:
    words = [word.removesuffix("'s") for word in clause if word[-1].isalnum()]
    rest = {word for word in words if word.partition("/")[0] not in subjects} - subjects - {"§0"}
    negations = sum(word in _WORDS["negations"] for word in words)
    return "§0" in words and negations == 1 and rest <= _WORDS["plain"] | _WORDS["negations"]
