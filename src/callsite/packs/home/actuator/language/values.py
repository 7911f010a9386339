"""Finding the properties that a clause speaks of, and the values that they should take."""

from collections.abc import Sequence
from itertools import pairwise

from callsite.packs.home.actuator.language.aims import VAGUE
from callsite.packs.home.actuator.language.orders import Order
from callsite.packs.home.actuator.language.vocabulary import vocabulary
from callsite.packs.home.actuator.language.words import Word, word_for

_TAKE_NO_VALUE = frozenset({"on", "off", "open", "close", "lock", "unlock"})
_UNITS = ("level", "temperature", "colour")


def join_numbers(words: Sequence[Word]) -> list[Word]:
    """Makes one word of "twenty two" and of "nineteen and a half"."""
    joined: list[Word] = []
    for word in words:
        tens, units = joined[-1].sense.number if joined else None, word.sense.number
        if tens and units and tens >= 20 and tens % 10 == 0 and units < 10 and word.text.isalpha():
            joined[-1] = word_for(f"{tens + units:g}")
        elif tens and word.sense.role == "half":
            joined[-1] = word_for(f"{tens + 0.5:g}")
        else:
            joined.append(word)
    return joined


def take_values(order: Order, said: Sequence[Word]) -> list[Word]:
    """Notes a clause's properties and values, and gives back its other words."""
    words = _settle_small_words(order, said)
    rest: list[Word] = []
    after_to = False
    for index, word in enumerate(words):
        sense, before = word.sense, words[index - 1] if index else None
        following = words[index + 1 : index + 2]
        if sense.role in ("to", "within", "beside") or sense.particle:
            after_to = sense.role == "to" and (index > 0 or not any(each.is_thing for each in words))
        if before and before.key == "from" and (sense.value_of or sense.number is not None):
            continue
        if _is_shade(word, words[index + 1 :]):
            continue
        if sense.aspect and not _is_part_of_name(before, following):
            order.aspects.add(sense.aspect)
        elif sense.level is not None and not any(
            each.key == "of" for each in following if word.key == "half"
        ):
            order.numbers.append(sense.level)
        elif sense.number is not None and _is_amount(order, words, index):
            order.numbers.append(sense.number)
            order.relative |= before is not None and _leads_to_step(order, before, sense.number)
        elif sense.value_of and "play" in order.aims and not after_to:
            continue  # It is part of a title.
        elif _is_value(words, index, after_to) or ("arm" in order.aims and sense.value_of):
            order.values.append(word)
            order.aspects.update(["colour"] if sense.value_of == "colour" else [])
        else:
            rest.append(word)
    return rest


def _is_shade(word: Word, later: Sequence[Word]) -> bool:
    """The "deep" of "a deep blue"."""
    coloured = any(each.sense.value_of == "colour" for each in later[:1])
    return coloured and word.unknown and not word.at_home and not any(each.is_thing for each in later[1:2])


def _settle_small_words(order: Order, words: Sequence[Word]) -> list[Word]:
    """Tells the "to" of "the lamp to red" from that of "the door to the garage", and the like."""
    settled = list(words)
    for index, (word, following) in enumerate(pairwise(words)):
        valued = any(w.sense.level or w.sense.value_of or w.sense.number is not None for w in words[index:])
        if word.sense.role == "to" and order.aims & _TAKE_NO_VALUE and not valued:
            # Not the "to" of "lamp on to read", which gives a reason.
            leads_to_thing = following.sense.role == "determiner" or not order.has_particle
            settled[index] = word.in_role("within" if leads_to_thing else "beside")
        elif word.key == "2" and following.sense.number is not None:
            settled[index] = word.in_role("filler")  # It may be "to", so it only hints.
        elif word.key == "power" and not following.is_thing:
            settled[index] = word.in_role("filler")
        elif word.text in ("its", "their") and following.key == "power":
            settled[index + 1] = following.in_role("filler")
    return settled


def _leads_to_step(order: Order, before: Word, number: float) -> bool:
    """Whether the number after a word is a change: "by 10%", and "up two degrees"."""
    small_step = (
        bool(order.aims & {"up", "down"}) and number < 10 and before.sense.role not in ("to", "within")
    )
    return before.key == "by" or small_step


def _is_part_of_name(before: Word | None, following: Sequence[Word]) -> bool:
    """As in "colour bulb" and "record audio"."""
    neighbours = [*following, *([before] if before else [])]
    return any(word.sense.kind for word in following) or any(
        w.sense.name_class == "settings" for w in neighbours
    )


def _is_amount(order: Order, words: Sequence[Word], index: int) -> bool:
    """Whether a number is a value, and not part of a name such as "lamp 2"."""
    before, following = words[index - 1] if index else None, words[index + 1 : index + 2]
    if any(word.sense.aspect in _UNITS for word in following):
        return True
    if words[index].key == "one" and not (before and before.sense.role == "to"):
        return False
    counts = not (before and before.sense.role == "to")
    if any(w.sense.role == "duration" or (counts and w.is_thing and not w.sense.room) for w in following):
        return False
    if before is None or before.sense.role or before.sense.aspect or before.sense.particle:
        return True
    if any(w.sense.number is not None or w.sense.level or w.sense.role == "to" for w in words[index + 1 :]):
        return False
    if (
        words[index].at_home
        and order.link == "and"
        and not order.has_verb
        and (words[index].sense.number or 0) < 10
    ):
        return False  # "Lamp one and lamp two".
    # Few homes number their devices beyond nine, but a model's name may hold any number.
    large = (words[index].sense.number or 0) > 9 and not (
        before.unknown or before.sense.name_class == "brands"
    )
    return order.aims <= VAGUE or (large and "off" not in order.aims)


def _is_value(words: Sequence[Word], index: int, after_to: bool) -> bool:
    sense, earlier, later = words[index].sense, words[:index], words[index + 1 :]
    if after_to:
        return not sense.room and sense.role in (None, "house") and sense.kind != "scene"
    if not sense.value_of or any(word.is_thing and not word.sense.value_of for word in later[:1]):
        return False
    if sense.value_of != "mode":
        return True
    # "Heat" and "fan" are modes in "the AC on heat", and things in "the heat on".
    if any(word.key == "mode" for word in later[:1]) or any(
        w.key in ("in", "on", "for", "mode") for w in earlier[-1:]
    ):
        return True
    thermostats = (vocabulary().kinds[word.sense.kind].lineage for word in earlier if word.sense.kind)
    return any("climate" in lineage for lineage in thermostats) and earlier[-1].sense.role is None
