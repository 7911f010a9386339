"""Cutting a request into clauses, and telling orders from questions, remarks and plans for later."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise, takewhile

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
LINKS = (*_ENDS, "comma", "and", "then", "but", "because", "except", "if", "when", "retract")
_STATING = ("subject", "copula")
_OBJECTS = ("determiner", "pronoun", "all")
_ASKING = ("question", "check", "copula")


def split_clauses(words: Sequence[Word]) -> list[Clause]:
    clauses = [each for each in _cut(_settle(words)) if significant(each.words) or each.link == "retract"]
    for index, clause in enumerate(clauses):
        clause.mood = _mood(clause, clauses[index - 1] if index else None)
    for clause in clauses:
        _defer(clause, [other for other in clauses if other.sentence == clause.sentence])
    for before, clause in pairwise(clauses):
        # "Kettle on, actually don't".
        takes_back = [word.key for word in significant(clause.words)] in (["dont"], ["donot"])
        if (clause.link == "retract" or takes_back) and before.mood is Mood.ORDER:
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
        elif word.text == "no" and following.sense.role in (*LINKS, "ask", "subject"):
            settled[index] = word.in_role("filler")
        elif word.text == "should" and following.key in ("it", "the") and _is_complete(words[:index]):
            settled[index] = word.in_role("if")
        elif word.text == "sorry" and _is_correction(words, index):
            settled[index] = word.in_role("retract")
    return settled


def _is_complete(words: Sequence[Word]) -> bool:
    """Whether the last clause of these words already says what to do, and to what."""
    last = list(takewhile(lambda word: word.sense.role not in LINKS, reversed(words)))
    aimed = any(
        w.sense.particle or (w.is_verb and not w.is_thing and "any" not in w.sense.aims) for w in last
    )
    return aimed and any(word.is_thing or word.sense.role == "pronoun" for word in last)


def _is_correction(words: Sequence[Word], index: int) -> bool:
    """As in "turn on the porch light, sorry, the hall light"."""
    rest = significant(word for word in words[index + 1 :] if word.sense.role not in ("comma", *_ENDS))
    bare = all(word.is_thing or word.sense.role in ("determiner", "within") for word in rest)
    return bool(rest) and bare and index > 0 and words[index - 1].sense.role == "comma"


def _gives_purpose(so_far: Sequence[Word], rest: Sequence[Word]) -> bool:
    """Whether `rest` opens like "to let the van through"."""
    if len(rest) < 3 or rest[0].text != "to" or not _is_complete(so_far):
        return False
    verb = rest[1].is_verb or rest[1].unknown or rest[1].sense.role in ("leave", "check")
    return verb and not rest[1].sense.aims & {"next", "previous"} and rest[2].sense.role in _OBJECTS


def _ends_terse_order(so_far: Sequence[Word], rest: Sequence[Word]) -> bool:
    """Whether a clause ends after the "on" of "kettle on tv off"."""
    if len(so_far) < 2 or so_far[-1].key not in ("on", "off") or not so_far[-2].is_thing:
        return False
    things = list(takewhile(lambda word: word.is_thing, rest))
    follows = any(word.key in ("on", "off") for word in rest[len(things) :][:1])
    return follows and any(word.sense.kind or word.sense.room for word in things)


def _means_off(words: Sequence[Word], index: int) -> bool:
    """Whether an "of" stands where only "off" can."""
    after_verb = index > 0 and words[index - 1].sense.verb in ("turn", "switch", "shut", "power")
    return after_verb or all(
        word.sense.role in (*LINKS, "within") for word in significant(words[index + 1 :])[:1]
    )


def _cut(words: Sequence[Word]) -> list[Clause]:
    clauses = [Clause()]
    for index, word in enumerate(words):
        current, role = clauses[-1], word.sense.role
        if role in LINKS:
            for clause in clauses if role == "query" else ():
                clause.asked |= clause.sentence == current.sentence
            # Of ", and" or "but, please,", the word says more than the mark.
            weaker = not significant(current.words) and (role == "comma" or current.link == "retract")
            link = current.link if weaker else "stop" if role in _ENDS else role
            clauses.append(Clause(link=link, sentence=current.sentence + (role in _ENDS)))
            continue
        if _gives_purpose(current.words, words[index:]):
            clauses.append(Clause(link="purpose", sentence=current.sentence))
        elif _ends_terse_order(current.words, words[index:]):
            clauses.append(Clause(link="comma", sentence=current.sentence))
        elif (start := _run_on(current.words, word, words[index + 1 : index + 2])) is not None:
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
    if roles[-1] in (*_STATING, "to", "not", "determiner", "ask", "should") or said[-1].sense.negative:
        return None
    if (role == "ask" and (stating or ordering)) or (role in ("subject", "not", "leave") and ordering):
        return len(so_far)
    commands = _is_imperative([word, *following]) and bool(following) and len(said) > 1
    takes_object = any(w.sense.role in _OBJECTS or w.sense.particle for w in following)
    ends_name = word.is_thing and word.key != "switch" and any(w.sense.particle for w in following)
    return len(so_far) if commands and takes_object and not ends_name and (stating or ordering) else None


def _is_imperative(said: Sequence[Word]) -> bool:
    """Whether words open with a verb. One that is also a noun, such as "lock", needs an object."""
    first = said[0]
    if not first.is_verb or first.sense.ending or first.sense.role or first.sense.complaint:
        return False
    return not first.is_thing or any(w.sense.role in _OBJECTS or w.sense.particle for w in said[1:2])


def _mood(clause: Clause, before: Clause | None) -> Mood:
    said = significant(clause.words)
    if not said or clause.link == "purpose":
        return Mood.REMARK
    if clause.link in ("if", "when"):
        return _mood_after_if(clause, said, before if before and before.sentence == clause.sentence else None)
    if own := _own_mood(clause, said):
        return own
    if before and before.sentence == clause.sentence and _carries_over(before, clause, said):
        return before.mood
    if said[0].key in ("any", "anything") and not any(w.is_verb and not w.is_thing for w in said):
        return Mood.QUESTION
    # "Kitchen light on?" asks, where "dim the light?" orders.
    orders = (said[0].is_verb and not said[0].sense.ending) or any(w.key == "please" for w in clause.words)
    return Mood.QUESTION if clause.asked and not orders else Mood.ORDER


def _mood_after_if(clause: Clause, said: Sequence[Word], before: Clause | None) -> Mood:
    if clause.link == "if" and before and _roles(significant(before.words))[-1:] == ["check"]:
        return Mood.QUESTION  # "Tell me if the gate is open".
    if clause.asked or any(_is_negative(word) for word in said):
        return Mood.CONDITION
    # "After you lock up", "after locking up", "I'd love it if the lamp were off".
    errand = (
        _is_errand(said[1:]) if said[0].key == "you" else said[0].sense.ending == "ing" and _is_errand(said)
    )
    wished = before and _would_please(before.words) and not any(w.is_thing or w.is_verb for w in before.words)
    return Mood.ORDER if errand or (wished and clause.link == "if") else Mood.CONDITION


def _is_negative(word: Word) -> bool:
    return word.sense.negative or word.sense.role == "not"


def _would_please(words: Sequence[Word]) -> bool:
    would = any(word.text in ("would", "id", "itd", "wed") for word in words)
    return would and any(word.sense.wish for word in words) and not any(map(_is_negative, words))


def _is_wish(words: Sequence[Word]) -> bool:
    """Whether a statement asks for a change: "I really need the heating on"."""
    roles = _roles(words)
    if any(map(_is_negative, words)) or {"check", "question", "past"} & set(roles):
        return False
    aimed = any(
        w.sense.particle or w.sense.value_of or w.sense.number is not None or _is_imperative(words[index:])
        for index, w in enumerate(words)
    )
    aimed |= words[-1].sense.ending == "ed"
    return aimed and ("ask" in roles or _would_please(words))


def _is_polite_order(clause: Clause, said: Sequence[Word]) -> bool:
    """ "Can the lamp be switched off?" asks for it, where "can the lamp be dimmed?" may only ask."""
    if said[0].text.split()[0] not in ("can", "could") or {"check", "question"} & set(_roles(said[1:])):
        return False
    texts = {word.text for word in clause.words}
    switched = any(a.sense.ending == "ed" and b.sense.particle for a, b in pairwise(said[-2:]))
    return "please" in texts or ("be" in texts and (switched or bool(texts & {"a bit", "a little"})))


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
    if roles[0] in _ASKING and said[0].key not in ("feel", "got", "look", "seem", "been", "itd"):
        return Mood.ORDER if _is_polite_order(clause, said) else Mood.QUESTION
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
    if "should" in roles or ("ask" in roles and roles[0] != "subject") or _is_wish(clause.words):
        return Mood.ORDER
    return Mood.REMARK if _is_remark(said) else None


def _is_remark(said: Sequence[Word]) -> bool:
    if _is_imperative(said):
        return False
    if any(role in (*_STATING, "leave", "past") for role in _roles(said)) or said[0].sense.ending == "ed":
        return True
    if any(noun.is_thing and verb.key in ("has", "did", "does") for noun, verb in pairwise(said)):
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
        # The time in "lock the shed, we're away until Monday" is part of the reason.
        for other in [clause] if alone or clause.link == "because" else sentence:
            if other.mood is Mood.ORDER:
                other.mood = Mood.LATER


def _is_trivial_condition(condition: Clause, sentence: Sequence[Clause]) -> bool:
    """Whether it is only politeness, or about the device's own state: "if the TV is on, turn it off"."""
    said = significant(condition.words)
    if any(word.sense.courtesy for word in condition.words) and not any(word.is_thing for word in said):
        return True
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
        if word.sense.number and keys[index - 1 :] == ["in", word.key] and earlier & {"on", "off"}:
            return True  # "Lights off in 5".
        # A small number with no unit is an hour: "lights on at 7", but not "volume at 7".
        hour = keys[index - 1 : index] == ["at"] and 1 <= (word.sense.number or 0) <= 12
        if hour and not any(each.sense.aspect or each.key == "set" for each in words):
            return True
    return False
