"""Cutting a request into clauses, and telling orders from questions, remarks and plans for later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise

from callsite.packs.home.actuator.vocabulary import Sense
from callsite.packs.home.actuator.words import Word


class Mood(Enum):
    ORDER = auto()
    EXCEPTION = auto()
    """What must be left alone: "except the lamp", "don't touch the TV"."""
    QUESTION = auto()
    REMARK = auto()
    TOPIC = auto()
    """What the orders after it are about: "in the kitchen, …"."""
    CONDITION = auto()
    LATER = auto()
    RETRACTED = auto()


@dataclass
class Clause:
    words: list[Word] = field(default_factory=list)
    link: str = "stop"
    """The role of what joins it to the clause before."""
    sentence: int = 0
    asked: bool = False
    """Whether its sentence ends in a question mark."""
    mood: Mood = Mood.ORDER

    def roles(self) -> list[str | None]:
        return [word.sense.role for word in self.words]


_ENDS = ("stop", "query")
_LINKS = (*_ENDS, "comma", "and", "then", "because", "except", "if", "when", "retract")
_STATING = ("subject", "copula")


def is_verb(word: Word) -> bool:
    return bool(word.sense.aims) and not (word.plural and " " not in word.text)


def is_thing(word: Word) -> bool:
    return bool(word.sense.kind or word.sense.room or word.sense.product or word.sense.name)


def split_clauses(words: Sequence[Word]) -> list[Clause]:
    clauses = [
        clause
        for clause in _cut(_possessives(words))
        if _significant(clause.words) or clause.link == "retract"
    ]
    for index, clause in enumerate(clauses):
        clause.mood = _mood(clause, clauses[index - 1] if index else None)
    _defer(clauses)
    _retract(clauses)
    return clauses


def _possessives(words: Sequence[Word]) -> list[Word]:
    """Without its apostrophe, "it's" looks like the "its" of "its lights"."""
    return [
        replace(word, sense=Sense(role="determiner"))
        if word.key == "its"
        and any(each.sense.kind or each.sense.aspect for each in words[index + 1 : index + 2])
        else word
        for index, word in enumerate(words)
    ]


def _cut(words: Sequence[Word]) -> Iterator[Clause]:
    clauses = [Clause()]
    for index, word in enumerate(words):
        current, role = clauses[-1], word.sense.role
        if role in _LINKS:
            for clause in clauses if role == "query" else ():
                clause.asked |= clause.sentence == current.sentence
            # Of ", and" or "but, please,", the word says more than the mark.
            weaker = not _significant(current.words) and (role == "comma" or current.link == "retract")
            clauses.append(
                Clause(link=current.link if weaker else role, sentence=current.sentence + (role in _ENDS))
            )
            continue
        start = _run_on(current, word, words[index + 1 : index + 3])
        if start is not None:
            clauses.append(Clause(current.words[start:], "comma", current.sentence))
            del current.words[start:]
        clauses[-1].words.append(word)
    yield from clauses


def _run_on(clause: Clause, word: Word, following: Sequence[Word]) -> int | None:
    """Where a new clause began, if this word shows that one did with nothing to mark it."""
    said = _significant(clause.words)
    if not said or said[0].sense.role in ("question", "check", "copula"):
        return None
    roles, role, end = [each.sense.role for each in said], word.sense.role, len(clause.words)
    stating = roles[0] == "subject" or ("copula" in roles and "ask" not in roles)
    complete = any(map(is_thing, said)) or "pronoun" in roles or "everything" in roles
    ordering = complete and any(is_verb(each) or each.sense.particle for each in said)
    if role == "ask" and (stating or ordering) and roles[-1] not in ("subject", "not", "copula"):
        return end
    if (
        role in ("subject", "not", "leave")
        and ordering
        and not stating
        and roles[-1] not in ("copula", "should")
    ):
        return end
    if role == "copula" and ordering and not stating and "ask" not in roles:
        starts = [i for i, each in enumerate(clause.words) if each.sense.role in ("determiner", "pronoun")]
        return starts[-1] if len(starts) > 1 else None
    if is_verb(word) and not word.sense.ending and role is None and following:
        takes_object = (
            following[0].sense.role in ("determiner", "pronoun", "all") or following[0].sense.particle
        )
        free = roles[-1] not in (*_STATING, "to", "not", "determiner", "ask", "should") and len(said) > 1
        if (
            takes_object
            and free
            and (stating or ordering)
            and not (is_thing(word) and following[0].sense.particle)
        ):
            return end
    return None


def _significant(words: Sequence[Word]) -> list[Word]:
    return [word for word in words if word.sense.role != "filler"]


def _mood(clause: Clause, before: Clause | None) -> Mood:
    said = _significant(clause.words)
    if not said:
        return Mood.REMARK
    if clause.link in ("if", "when"):
        return Mood.CONDITION
    if _is_exception(clause, said):
        return Mood.EXCEPTION
    roles = [word.sense.role for word in said]
    has_verb = is_verb(said[0]) and not is_thing(said[0])
    if roles[0] in ("question", "check", "copula") and not _is_terse_remark(said):
        return Mood.QUESTION
    if "ask" in roles or "should" in roles:
        return Mood.REMARK if roles[0] == "subject" and "should" not in roles else Mood.ORDER
    if _is_remark(said):
        return Mood.REMARK
    if before and before.sentence == clause.sentence and _carries_over(before, clause, has_verb):
        return before.mood
    # "Kitchen light on?" asks, where "dim the light?" orders.
    orders = any(is_verb(word) and not word.sense.ending for word in said[:1]) or _says_please(clause)
    return Mood.QUESTION if clause.asked and not orders else Mood.ORDER


def _says_please(clause: Clause) -> bool:
    return any(word.key in ("please", "pls", "plz") for word in clause.words)


def _is_terse_remark(said: Sequence[Word]) -> bool:
    return said[0].sense.role == "copula" and said[0].key in ("feel", "got", "look", "seem", "been")


def _is_exception(clause: Clause, said: Sequence[Word]) -> bool:
    roles = [word.sense.role for word in said]
    opening = next((word for word in said if word.sense.role not in ("ask", "subject", "to")), said[0])
    if opening.sense.role == "leave":
        # "Keep it at 20" asks for something, where "keep the lamp on" asks for nothing.
        return not any(word.sense.number is not None or word.sense.level for word in said)
    return (
        clause.link == "except"
        or opening.sense.role == "not"
        or "leave" in roles[1:]
        or ("not" in roles and "should" in roles)
    )


def _is_remark(said: Sequence[Word]) -> bool:
    roles = [word.sense.role for word in said]
    first = said[0]
    if is_verb(first) and not first.sense.ending and first.sense.role is None and not is_thing(first):
        return False
    if any(role in _STATING for role in roles) or first.sense.ending == "ed":
        return True
    directed = any(
        word.sense.particle or word.sense.role == "to" or (is_verb(word) and not word.sense.complaint)
        for word in said
    )
    return any(word.sense.complaint for word in said) and not directed


def _carries_over(before: Clause, clause: Clause, has_verb: bool) -> bool:
    """Whether a clause goes on with the one before: "don't switch the lamp or the fan"."""
    aimed = has_verb or any(word.sense.particle for word in clause.words)
    if before.mood is Mood.ORDER:
        return clause.link in ("and", "comma", "then")
    if before.mood is Mood.QUESTION:
        return clause.link == "and" and not (has_verb and "check" in before.roles())
    if before.mood is Mood.EXCEPTION:
        return clause.link in ("and", "comma") and not aimed
    return clause.link == "and" and not has_verb


def _defer(clauses: Sequence[Clause]) -> None:
    """An order that waits for a time or an event is not an order for now."""
    for clause in clauses:
        sentence = [other for other in clauses if other.sentence == clause.sentence]
        waits = clause.mood is Mood.CONDITION and (
            clause.link == "when" or not _checks_target(clause, sentence)
        )
        if clause.mood in (Mood.ORDER, Mood.CONDITION) and (waits or _names_a_time(clause.words)):
            alone = not waits and any(is_verb(word) or word.sense.particle for word in clause.words)
            for other in [clause] if alone else sentence:
                if other.mood is Mood.ORDER:
                    other.mood = Mood.LATER


def _checks_target(condition: Clause, sentence: Sequence[Clause]) -> bool:
    """Whether an "if" is only politeness, or about the device's own state: "if the TV is on, turn it off"."""
    said = _significant(condition.words)
    if said[0].key in ("you", "youre", "it", "its", "that", "theyre", "they") and len(said) <= 4:
        return not any(word.sense.complaint or word.sense.number is not None for word in said) and not any(
            word.unknown or word.key == "get" for word in said[1:] if said[0].key == "it"
        )
    states = "copula" in condition.roles() and bool(said[-1].sense.particle or said[-1].sense.aims)
    return states and any("pronoun" in other.roles() for other in sentence if other.mood is Mood.ORDER)


def _names_a_time(words: Sequence[Word]) -> bool:
    for index, word in enumerate(words):
        earlier = [each.key for each in words[max(0, index - 4) : index]]
        after_number = index > 0 and words[index - 1].sense.number is not None
        if word.sense.role in ("later", "clock") or (word.key == "am" and after_number):
            return True
        counted = after_number or (earlier[-1:] and earlier[-1] in ("a", "an", "few", "every", "of"))
        if (
            word.sense.role == "duration"
            and counted
            and {"in", "every"} & set(earlier)
            and "for" not in earlier
        ):
            return True
    return False


def _retract(clauses: Sequence[Clause]) -> None:
    for before, clause in pairwise(clauses):
        if clause.link == "retract" and before.mood is Mood.ORDER:
            before.mood = Mood.RETRACTED
