"""Cutting a request into clauses, and telling orders from questions, remarks and plans for later."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from callsite.packs.home.actuator.language.words import Word, significant, word_for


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


_ENDS = ("stop", "query")
_LINKS = (*_ENDS, "comma", "and", "then", "but", "because", "except", "if", "when", "retract")
_STATING = ("subject", "copula")
_ASKING = ("question", "check", "copula")


def split_clauses(words: Sequence[Word]) -> list[Clause]:
    clauses = [each for each in _cut(_settle(words)) if significant(each.words) or each.link == "retract"]
    for index, clause in enumerate(clauses):
        clause.mood = _mood(clause, clauses[index - 1] if index else None)
    for clause in clauses:
        _defer(clause, [other for other in clauses if other.sentence == clause.sentence])
    for before, clause in pairwise(clauses):
        if clause.link == "retract" and before.mood is Mood.ORDER:
            before.mood = Mood.RETRACTED
    return clauses


def _roles(words: Sequence[Word]) -> list[str | None]:
    return [word.sense.role for word in words]


def _settle(words: Sequence[Word]) -> list[Word]:
    """Settles the small words that have two jobs."""
    settled = list(words)
    for index, (word, following) in enumerate(pairwise([*words, word_for(".")])):
        owns = word.text == "its" and (following.sense.kind or following.sense.aspect)
        if owns or (word.text in ("this", "that") and following.is_thing):
            settled[index] = word.in_role("determiner")
        elif word.text == "of" and _means_off(words, index):
            settled[index] = word_for("off")
        elif word.text == "no" and following.sense.role in (*_LINKS, "ask", "subject"):
            settled[index] = word.in_role("filler")
    return settled


def _means_off(words: Sequence[Word], index: int) -> bool:
    """Whether an "of" stands where only "off" can."""
    after_verb = index > 0 and words[index - 1].sense.verb in ("turn", "switch", "shut", "power")
    return after_verb or all(
        word.sense.role in (*_LINKS, "within") for word in significant(words[index + 1 :])[:1]
    )


def _cut(words: Sequence[Word]) -> list[Clause]:
    clauses = [Clause()]
    for index, word in enumerate(words):
        current, role = clauses[-1], word.sense.role
        if role in _LINKS:
            for clause in clauses if role == "query" else ():
                clause.asked |= clause.sentence == current.sentence
            # Of ", and" or "but, please,", the word says more than the mark.
            weaker = not significant(current.words) and (role == "comma" or current.link == "retract")
            link = current.link if weaker else "stop" if role in _ENDS else role
            clauses.append(Clause(link=link, sentence=current.sentence + (role in _ENDS)))
            continue
        if (start := _run_on(current.words, word, words[index + 1 : index + 2])) is not None:
            clauses.append(Clause(current.words[start:], "comma", current.sentence))
            del current.words[start:]
        clauses[-1].words.append(word)
    return clauses


def _run_on(so_far: Sequence[Word], word: Word, following: Sequence[Word]) -> int | None:
    """Where a new clause began, if this word shows that one did with nothing to mark it."""
    said = significant(so_far)
    roles, role = _roles(said), word.sense.role
    if not said or (roles[0] in _ASKING and role != "ask"):
        return None
    stating = roles[0] == "subject" or ("copula" in roles and "ask" not in roles)
    has_object = any(each.is_thing for each in said) or "pronoun" in roles or "everything" in roles
    ordering = not stating and has_object and any(each.is_verb or each.sense.particle for each in said)
    if role == "copula" and ordering and "ask" not in roles:
        starts = [i for i, each in enumerate(so_far) if each.sense.role in ("determiner", "pronoun")]
        return starts[-1] if len(starts) > 1 else None
    if roles[-1] in (*_STATING, "to", "not", "determiner", "ask", "should"):
        return None
    if (role == "ask" and (stating or ordering)) or (role in ("subject", "not", "leave") and ordering):
        return len(so_far)
    commands = _is_imperative([word, *following]) and bool(following) and len(said) > 1
    takes_object = any(
        w.sense.role in ("determiner", "pronoun", "all") or w.sense.particle for w in following
    )
    ends_name = word.is_thing and word.key != "switch" and any(w.sense.particle for w in following)
    return len(so_far) if commands and takes_object and not ends_name and (stating or ordering) else None


def _is_imperative(said: Sequence[Word]) -> bool:
    """Whether words open with a verb. One that is also a noun, such as "lock", needs an object."""
    first = said[0]
    if not first.is_verb or first.sense.ending or first.sense.role or first.sense.complaint:
        return False
    return not first.is_thing or any(
        w.sense.role in ("determiner", "pronoun", "all") or w.sense.particle for w in said[1:2]
    )


def _mood(clause: Clause, before: Clause | None) -> Mood:
    said = significant(clause.words)
    if not said:
        return Mood.REMARK
    if clause.link in ("if", "when"):
        # "I'd love it if you dimmed the lamp", "after you lock up".
        return (
            Mood.ORDER
            if said[0].key == "you" and _is_errand(said[1:]) and not clause.asked
            else Mood.CONDITION
        )
    if own := _own_mood(clause, said):
        return own
    if before and before.sentence == clause.sentence and _carries_over(before, clause, said):
        return before.mood
    # "Kitchen light on?" asks, where "dim the light?" orders.
    orders = (said[0].is_verb and not said[0].sense.ending) or any(w.key == "please" for w in clause.words)
    return Mood.QUESTION if clause.asked and not orders else Mood.ORDER


def _is_errand(said: Sequence[Word]) -> bool:
    verbs = [word for word in said[:2] if word.is_verb and word.key not in ("get", "have", "find")]
    return bool(verbs) and any(word.is_thing for word in said[1:])


def _own_mood(clause: Clause, said: Sequence[Word]) -> Mood | None:
    """The mood that a clause's own words show."""
    roles = _roles(said)
    opening = next(
        (
            word
            for word in said
            if word.sense.role not in ("ask", "subject", "to") and word.key not in ("am", "are")
        ),
        said[0],
    )
    if opening.sense.role == "leave" and any(w.sense.number is not None or w.sense.level for w in said):
        return Mood.ORDER  # "Keep it at 20" asks for something, where "keep the lamp on" asks for nothing.
    if roles[0] in _ASKING and said[0].key not in ("feel", "got", "look", "seem", "been"):
        return Mood.QUESTION
    if opening.sense.role in ("question", "check") and roles[0] != "subject":
        return Mood.QUESTION  # "Can you check …", "I want to know …".
    if opening.sense.aims == {"off"} and " " in opening.text:
        # "I don't need the lamp" turns it off, but "I don't want it off" does not.
        return (
            Mood.EXCEPTION
            if any(word.key == "off" for word in said) and "not" in opening.text.replace("dont", "not")
            else Mood.ORDER
        )
    forbids = opening.sense.role in ("not", "leave") or {"not", "should"} <= set(roles)
    if clause.link == "except" or (forbids and opening.text != "leaving"):
        return Mood.EXCEPTION
    if "should" in roles or ("ask" in roles and roles[0] != "subject"):
        return Mood.ORDER
    return Mood.REMARK if _is_remark(said) else None


def _is_remark(said: Sequence[Word]) -> bool:
    if _is_imperative(said):
        return False
    if any(role in (*_STATING, "leave") for role in _roles(said)) or said[0].sense.ending == "ed":
        return True
    verbs = [word for word in said if word.sense.aims and not (word.is_thing or word.sense.complaint)]
    # "The gate opens", "thanks for locking up", "never mind about the lamp".
    thanks = said[0].key == "for" and verbs and verbs[0].sense.ending == "ing"
    if (verbs and not verbs[0].is_verb) or thanks or said[0].key == "about":
        return True
    directed = verbs or any(word.sense.particle or word.sense.role == "to" for word in said)
    return any(word.sense.complaint for word in said) and not directed


def _carries_over(before: Clause, clause: Clause, said: Sequence[Word]) -> bool:
    """Whether a clause goes on with the one before: "don't switch the lamp or the fan"."""
    has_verb = _is_imperative(said)
    aimed = has_verb or any(w.sense.particle or w.sense.role == "to" for w in said)
    if before.mood is Mood.ORDER:
        return clause.link in ("and", "comma", "then", "but")
    if before.mood is Mood.QUESTION:
        return clause.link == "and" and not (has_verb and "check" in _roles(before.words))
    if before.mood is Mood.EXCEPTION:
        return clause.link == "and" and (not aimed or (has_verb and "not" in _roles(before.words)))
    return clause.link == "and" and not has_verb and not (aimed and before.mood is Mood.REMARK)


def _defer(clause: Clause, sentence: Sequence[Clause]) -> None:
    """An order that waits for a time or an event is not an order for now."""
    waits = clause.mood is Mood.CONDITION and not _is_trivial_condition(clause, sentence)
    if waits or (clause.mood is Mood.ORDER and _names_a_time(clause.words)):
        alone = not waits and any(word.is_verb or word.sense.particle for word in clause.words)
        for other in [clause] if alone else sentence:
            if other.mood is Mood.ORDER:
                other.mood = Mood.LATER


def _is_trivial_condition(condition: Clause, sentence: Sequence[Clause]) -> bool:
    """Whether it is only politeness, or about the device's own state: "if the TV is on, turn it off"."""
    said = significant(condition.words)
    if said[0].key in ("you", "youre"):
        return not any(word.is_thing or word.key in ("see", "detect", "notice", "hear") for word in said)
    if condition.link == "when" or any(w.sense.complaint or w.sense.number is not None for w in said):
        return False
    is_state = bool(said[-1].sense.particle or said[-1].sense.aims or said[-1].sense.role)
    if said[0].key in ("it", "its", "that", "theyre", "they"):
        return is_state or "not" in _roles(said)
    refers = any("pronoun" in _roles(other.words) for other in sentence if other.mood is Mood.ORDER)
    return is_state and refers and "copula" in _roles(said)


def _names_a_time(words: Sequence[Word]) -> bool:
    keys = [word.key for word in words]
    for index, word in enumerate(words):
        earlier, role = set(keys[max(0, index - 4) : index]), word.sense.role
        after_number = index > 0 and words[index - 1].sense.number is not None
        if "for" in earlier:
            continue  # "For ten minutes" and "for the weekend" begin now.
        if role in ("later", "clock") or (word.key == "am" and after_number):
            return True
        counted = after_number or earlier & {"a", "an", "few", "every"}
        if role == "duration" and counted and earlier & {"in", "every"}:
            return True
        # A small number with no unit is an hour: "lights on at 7", but not "volume at 7".
        hour = keys[index - 1 : index] == ["at"] and 1 <= (word.sense.number or 0) <= 12
        if hour and not any(each.sense.aspect or each.key == "set" for each in words):
            return True
    return False
