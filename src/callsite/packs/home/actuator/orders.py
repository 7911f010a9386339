"""What one clause asks for, and of what."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from callsite.packs.home.actuator.clauses import Clause, Mood, is_thing, is_verb
from callsite.packs.home.actuator.vocabulary import Aims, Sense, vocabulary
from callsite.packs.home.actuator.words import Word, number_word


@dataclass(kw_only=True)
class Target:
    """The words that pick out the devices."""

    kind: str | None = None
    """The kind that the phrase ends on: "light" in "the fan light"."""
    spare_kind: str | None = None
    """A neighbouring clause's kind, which this one may share: "the front and back doors"."""
    required: list[Word] = field(default_factory=list)
    rooms: list[Word] = field(default_factory=list)
    hints: list[Word] = field(default_factory=list)
    """Words that help to choose, but rule nothing out."""
    context: list[Word] = field(default_factory=list)
    """The rooms that the rest of the request speaks of."""
    many: bool = False
    everything: bool = False
    anywhere: bool = False
    others: bool = False
    pronoun: bool = False

    @property
    def named(self) -> bool:
        return bool(self.kind or self.required or self.everything)

    @property
    def empty(self) -> bool:
        return not (self.named or self.rooms)


@dataclass(kw_only=True)
class Order:
    mood: Mood
    link: str
    target: Target
    aims: Aims = frozenset()
    """Empty when the clause does not say."""
    has_verb: bool = False
    implied_kind: str | None = None
    aspects: set[str] = field(default_factory=set)
    numbers: list[float] = field(default_factory=list)
    relative: bool = False
    values: list[Word] = field(default_factory=list)
    complaints: list[Word] = field(default_factory=list)
    refers: "Order | None" = None
    """The clause that its "it" stands for."""
    guessed: bool = False
    """Whether it is one of several ways to answer a complaint."""

    @property
    def valued(self) -> bool:
        return bool(self.numbers or self.values)


def read_order(clause: Clause, home_terms: frozenset[str]) -> Order:
    order = Order(mood=clause.mood, link=clause.link, target=Target())
    order.complaints = [word for word in clause.words if word.sense.complaint]
    words = _join_numbers(clause.words)
    words = _take_aims(order, words, home_terms)
    words = _take_values(order, _settle_to(order, words))
    _read_target(order, words, home_terms)
    return order


def _join_numbers(words: Sequence[Word]) -> list[Word]:
    joined: list[Word] = []
    for word in words:
        tens, units = joined[-1].sense.number if joined else None, word.sense.number
        if tens and units and tens >= 20 and tens % 10 == 0 and units < 10 and word.text.isalpha():
            joined[-1] = number_word(tens + units)
        elif tens and word.sense.role == "half":
            joined[-1] = number_word(tens + 0.5)
        else:
            joined.append(word)
    return joined


def _take_aims(order: Order, words: list[Word], home_terms: frozenset[str]) -> list[Word]:
    """Notes the verb and its particle, and gives back the other words."""
    verb = _find_verb(words, home_terms)
    aims: Aims = frozenset()
    if verb is not None:
        aims, order.has_verb = words[verb].sense.aims, True
        order.implied_kind = words[verb].sense.implies
    used = {verb}
    particle = _find_particle(words, verb, sure_only=bool(aims - _VAGUE))
    phrasal = _find_phrasal(words, verb)
    second = (
        _find_second_verb(words, verb, home_terms)
        if aims <= _VAGUE or "stop" in aims or "start" in aims
        else None
    )
    if phrasal is not None:
        aims = phrasal[1]
        used.add(phrasal[0])
    elif second is not None and (particle is None or words[second].sense.aims & {"mute", "pause", "dock"}):
        # "Make it brighter" and "start cleaning" get their aim from the second word, but not "stop cleaning".
        stopping = "stop" in aims
        aims = aims if stopping else words[second].sense.aims
        order.implied_kind = words[second].sense.implies
        used |= {second, particle}
    elif particle is not None:
        said = words[particle].sense.particle or ""
        overrides = (
            said in ("on", "off") and words[particle].key != "out" and not aims & {"off", "play", "next"}
        )
        aims = frozenset({said}) if aims <= _VAGUE or overrides else aims
        used.add(particle)
    order.aims = aims - {"any"}
    return [word for index, word in enumerate(words) if index not in used and not _is_again(words, index)]


_VAGUE = frozenset({"any", "set", "choose"})


def _find_verb(words: Sequence[Word], home_terms: frozenset[str]) -> int | None:
    in_phrase = False
    for index, word in enumerate(words):
        role = word.sense.role
        if is_verb(word) and role in (None, "check") and not (in_phrase and _is_noun(word, home_terms)):
            starts_name = (
                _is_noun(word, home_terms)
                and _is_directed(words[index + 1 :])
                and index + 1 < len(words)
                and not (words[index + 1].sense.role or words[index + 1].sense.particle in ("up", "down"))
            )
            if not starts_name:
                return index
        if role in ("ask", "to", "copula", "should", "subject"):
            in_phrase = False
        else:
            in_phrase |= role in ("determiner", "all") or is_thing(word) or is_verb(word)
    return None


def _is_noun(word: Word, home_terms: frozenset[str]) -> bool:
    """Whether a verb is also a thing, a property or part of a name: "light", "lock", "sound"."""
    return is_thing(word) or bool(word.sense.aspect) or word.term in home_terms


def _is_directed(words: Sequence[Word]) -> bool:
    last = next((word for word in reversed(words) if word.sense.role != "filler"), None)
    return (
        last is not None
        and last.sense.particle in ("on", "off")
        and not any(w.sense.role == "determiner" for w in words)
    )


def _find_second_verb(words: Sequence[Word], verb: int | None, home_terms: frozenset[str]) -> int | None:
    for index in range(0 if verb is None else verb + 1, len(words)):
        word, before = words[index], words[index - 1]
        if is_verb(word) and word.sense.aims - _VAGUE and word.sense.role is None and not word.sense.value_of:
            following = words[index + 1 : index + 2]
            modifies = (
                any(is_thing(each) or each.unknown for each in following) and word.sense.ending != "ing"
            )
            after_article = before.sense.role == "determiner" and "dock" not in word.sense.aims
            state = index == len(words) - 1 and word.sense.aims & {"open", "close"}
            if not modifies and not after_article and (state or not _is_noun(word, home_terms)):
                return index
    return None


def _find_particle(words: Sequence[Word], verb: int | None, *, sure_only: bool) -> int | None:
    """ "On" is a particle in "turn on the lamp" and "lamp on", but not in "the lamp on the desk"."""
    found = [index for index, word in enumerate(words) if word.sense.particle]
    for index in found:
        following = next((word for word in words[index + 1 :] if word.sense.role != "filler"), None)
        next_to_verb = verb is not None and all(
            w.sense.role == "filler" or w.key == "back" for w in words[verb + 1 : index]
        )
        closes = (
            following is None
            or following.sense.role in ("within", "beside", "to")
            or following.sense.particle
        )
        if next_to_verb or closes or words[index].key != "on":
            return index
    return found[0] if found and not sure_only else None


def _find_phrasal(words: Sequence[Word], verb: int | None) -> tuple[int, Aims] | None:
    if verb is not None:
        for index in range(verb + 1, len(words)):
            aims = vocabulary().phrasal.get((words[verb].sense.verb or "", words[index].key))
            if aims and (words[index].sense.particle or not any(map(is_thing, words[index + 1 : index + 2]))):
                return index, aims
    return None


def _is_again(words: Sequence[Word], index: int) -> bool:
    """ "Back" as in "turn it back on", and not as in "the back door"."""
    if words[index].key != "back" or (index and words[index - 1].sense.role == "determiner"):
        return False
    following = words[index + 1 : index + 2]
    return not following or bool(following[0].sense.particle or following[0].sense.role)


def _settle_to(order: Order, words: Sequence[Word]) -> list[Word]:
    """ "To" brings a value in "the lamp to red", but a thing in "the door to the garage"."""
    settled = list(words)
    for index, (word, following) in enumerate(pairwise(words)):
        switches = following.sense.role == "determiner" and order.aims & {
            "on",
            "off",
            "open",
            "close",
            "lock",
            "unlock",
        }
        if (
            word.sense.role == "to"
            and switches
            and not any(w.sense.level or w.sense.value_of for w in words[index:])
        ):
            settled[index] = replace(word, sense=Sense(role="within"))
        if word.key == "power" and not is_thing(following):
            settled[index] = replace(word, sense=Sense(role="filler"))
    return settled


def _take_values(order: Order, words: list[Word]) -> list[Word]:
    """Notes the properties and the values that they should take, and gives back the other words."""
    rest: list[Word] = []
    after_to = False
    for index, word in enumerate(words):
        sense, before, following = (
            word.sense,
            words[index - 1] if index else None,
            words[index + 1 : index + 2],
        )
        if sense.role in ("to", "within", "beside") or sense.particle:
            after_to = sense.role == "to" and (index > 0 or not any(map(is_thing, words)))
        if sense.aspect and not _modifies(following):
            order.aspects.add(sense.aspect)
        elif sense.level is not None:
            order.numbers.append(sense.level)
        elif sense.number is not None and _is_amount(order, words, index):
            order.numbers.append(sense.number)
            order.relative |= before is not None and before.key == "by"
        elif _is_value(word, before, following, after_to):
            order.values.append(word)
            order.aspects.update(["colour"] if sense.value_of == "colour" else [])
        else:
            rest.append(word)
    return rest


def _modifies(following: Sequence[Word]) -> bool:
    return any(word.sense.kind or word.sense.name_class == "settings" for word in following)


def _is_amount(order: Order, words: Sequence[Word], index: int) -> bool:
    """Whether a number is a value, and not part of a name such as "lamp 2"."""
    before, following = words[index - 1] if index else None, words[index + 1 : index + 2]
    if any(word.sense.aspect in ("level", "temperature", "colour") for word in following):
        return True
    if words[index].key == "one" and not (before and before.sense.role == "to"):
        return False
    if any(word.sense.role == "duration" or is_thing(word) for word in following):
        return False
    if before is None or before.sense.role or before.sense.aspect or before.sense.particle:
        return True
    later = any(
        w.sense.number is not None or w.sense.level or w.sense.role == "to" for w in words[index + 1 :]
    )
    return not later and (
        order.aims <= _VAGUE or (order.aims <= {"up", "down"} and (words[index].sense.number or 0) > 9)
    )


def _is_value(word: Word, before: Word | None, following: Sequence[Word], after_to: bool) -> bool:
    sense = word.sense
    if after_to:
        return not sense.room and sense.role in (None, "house") and sense.kind != "scene"
    if sense.value_of == "mode":
        introduced = before is not None and before.key in ("in", "on", "for")
        return (introduced or any(each.key == "mode" for each in following)) and not any(
            map(is_thing, following)
        )
    return bool(sense.value_of) and not any(map(is_thing, following))


def _read_target(order: Order, words: Sequence[Word], home_terms: frozenset[str]) -> None:
    target = order.target
    for opening, phrase in _phrases(words):
        _note_scope(target, phrase)
        first = not target.named and opening != "beside"
        head = None
        for index, word in enumerate(phrase):
            if word.sense.room:
                (target.hints if opening == "to" else target.rooms).append(word)
                target.hints += [part for part in word.parts() if part.sense.name]
            elif _is_required(order, phrase, index, opening, home_terms) and (
                opening != "beside" or target.empty
            ):
                target.required.append(word)
                head = head if word.sense.number is not None and head else word
            elif word.term in home_terms and word.sense.role in (None, "filler", "house"):
                target.hints.append(word)
        if head is not None and (first or target.kind == "player" or len(target.required) == 1):
            target.kind = head.sense.kind
            target.many |= head.plural


def _phrases(words: Sequence[Word]) -> list[tuple[str | None, list[Word]]]:
    """The words between prepositions, each run with the role of the preposition that opens it."""
    phrases: list[tuple[str | None, list[Word]]] = [(None, [])]
    for word in words:
        if word.sense.role in ("within", "beside", "to"):
            phrases.append((word.sense.role, []))
        elif word.sense.particle:
            phrases.append(("on", []))
        else:
            phrases[-1][1].append(word)
    return phrases


def _note_scope(target: Target, phrase: Sequence[Word]) -> None:
    roles = {word.sense.role for word in phrase}
    target.everything |= "everything" in roles
    target.others |= "other" in roles
    target.anywhere |= bool(roles & {"all", "house"})
    target.many |= bool(roles & {"all", "everything", "other", "house"})
    target.pronoun |= "pronoun" in roles or any(word.key == "one" for word in phrase)


def _is_required(
    order: Order, phrase: Sequence[Word], index: int, opening: str | None, home_terms: frozenset[str]
) -> bool:
    word = phrase[index]
    sense, following = word.sense, phrase[index + 1 :]
    if sense.kind:
        return True
    if sense.role or sense.name_class == "hints" or sense.value_of == "colour" or opening == "to":
        return False
    if sense.number is not None:
        return (
            index > 0
            and phrase[index - 1].sense.role is None
            and not any(w.sense.role == "duration" for w in following)
        )
    if "play" in order.aims and opening is None and word.term not in home_terms:
        return False  # What to play may be anything.
    if opening == "on" and sense.name_class == "fittings" and order.target.named:
        return False
    if is_thing(word) or (word.term in home_terms and not sense.aims):
        return True
    if word.unknown and word.key.endswith("ly"):
        return False
    # Any other word is a name where a name would stand: before the noun, or in place of it.
    if any(is_thing(each) or each.key == "room" for each in following):
        return True
    earlier = phrase[:index]
    if any(each.sense.kind or each.sense.product for each in earlier):
        return False
    introduced = any(each.sense.role in ("determiner", "all") or is_thing(each) for each in earlier)
    return (
        (introduced or (opening is None and bool(order.aims)))
        and not any(each.sense.role == "pronoun" for each in earlier)
        and (word.unknown or word.term in home_terms)
    )
