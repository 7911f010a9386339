"""Finding the words of a clause that pick out its devices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.orders import Order, Target
from callsite.packs.home.actuator.language.vocabulary import Sense, vocabulary
from callsite.packs.home.actuator.language.words import Word, literal

_HARDWARE = ("machine", "device", "unit", "system", "box")
_NOT_NAMES = ("ly", "ful", "ous", "ish", "less", "iest", "ted", "sed", "hed", "able")


@dataclass
class _Phrase:
    opening: str | None = None
    """The role of the preposition before it, or "on" for a particle."""
    words: list[Word] = field(default_factory=list)


def read_target(order: Order, words: Sequence[Word]) -> None:
    target = order.target
    for phrase in _phrases(_subject_only(words) if order.mood is not Mood.ORDER else words):
        _note_scope(target, phrase.words)
        names = _sort_words(order, phrase)
        # The thing in "a target of 18 on the radiator" and "the song on the speaker" comes second.
        unsaid = not any(word.is_thing or word.at_home for word in target.required)
        if unsaid and any(word.sense.kind for word in names):
            target.required = []
        leads = not target.required or target.kind in ("player", "music")
        leads |= target.kind is None and not any(word.is_thing for word in target.required)
        target.required += names
        if names and leads:
            head = _head(names)
            target.kind = head.sense.kind
            target.many |= head.plural and bool(head.sense.kind or head.unknown)


def _sort_words(order: Order, phrase: _Phrase) -> list[Word]:
    """Notes a phrase's rooms and hints, and gives back the words that must be true of the device."""
    target, names = order.target, []
    # "For the guests" and "by the door" only hint, unless nothing else says what is meant.
    aside = phrase.opening == "to" or (phrase.opening == "beside" and not target.empty)
    for index, word in enumerate(phrase.words):
        if room := vocabulary().fitted.get(word.term):
            target.hints.append(Word(room, room, Sense(room=room)))
        if word.sense.room:
            binds = not aside or (target.empty and order.mood is Mood.ORDER)
            (target.rooms if binds else target.hints).append(word)
            target.context += [word] if phrase.opening == "beside" and not binds else []
            target.hints += [part for part in word.parts() if part.sense.name]
        elif (word.sense.kind and not target.named) or (not aside and _is_name(order, phrase, index)):
            # What is paused may be called anything, but not what it plays on: "pause the karaoke machine".
            hardware = phrase.opening == "on" or any(w.key in _HARDWARE for w in phrase.words[index + 1 :])
            plays_on = word.unknown and hardware and order.implied_kind == "player"
            names.append(literal(word.key) if plays_on else word)
        elif word.at_home and word.sense.role in (None, "filler", "house", "leave") and word.key != "one":
            target.hints.append(word)
    return names


def _head(names: Sequence[Word]) -> Word:
    """The last word, but for those that only tell things apart: "lamp 2", "blind left"."""
    nouns = [w for w in names if w.sense.kind or w.unknown or w.sense.name_class == "settings"]
    return nouns[-1] if nouns else names[-1]


def _subject_only(words: Sequence[Word]) -> Sequence[Word]:
    """In "the lamp is too warm", only the lamp is named."""
    for index, word in enumerate(words):
        if word.sense.role == "copula" and any(
            w.sense.kind or (w.unknown and w.at_home) for w in words[:index]
        ):
            return [*words[:index], *(each for each in words[index:] if each.sense.room)]
    return words


def _phrases(words: Sequence[Word]) -> list[_Phrase]:
    phrases = [_Phrase()]
    for index, word in enumerate(words):
        following = words[index + 1 : index + 2]
        if word.sense.role in ("within", "beside", "to"):
            phrases.append(_Phrase(word.sense.role))
        elif word.sense.particle:
            phrases.append(_Phrase("on"))
        elif not (word.sense.portion and all(each.key == "of" or each.sense.role for each in following)):
            phrases[-1].words.append(word)
    return phrases


def _note_scope(target: Target, words: Sequence[Word]) -> None:
    roles = {word.sense.role for word in words}
    target.everything |= "everything" in roles
    target.others |= "other" in roles
    target.anywhere |= bool(roles & {"all", "house"})
    target.many |= bool(roles & {"all", "everything", "other", "house"})
    target.pronoun |= "pronoun" in roles or any(word.key == "one" for word in words)


def _is_name(order: Order, phrase: _Phrase, index: int) -> bool:
    """Whether a word must be true of the device. Where it stands decides for a word that is not known."""
    word, earlier, later = phrase.words[index], phrase.words[:index], phrase.words[index + 1 :]
    sense = word.sense
    if sense.kind:
        return True
    if sense.role or sense.complaint or sense.name_class == "hints" or sense.value_of == "colour":
        return False
    if sense.number is not None:
        return (
            bool(earlier)
            and earlier[-1].sense.role is None
            and not any(w.sense.role == "duration" for w in later)
        )
    introduced = any(each.sense.role == "determiner" for each in earlier[-1:])
    followed = any(each.sense.role in ("determiner", "all", "pronoun") for each in later[:1])
    if followed and not (
        (introduced and word.is_thing) or (word.at_home and word.unknown and not order.target.named)
    ):
        return False  # What stands before "the" is no part of the name after it.
    if "play" in order.aims and phrase.opening is None and sense.name_class != "brands":
        return word.at_home and not sense.name  # What to play may be anything.
    if phrase.opening == "on" and sense.name_class == "fittings" and order.target.named:
        return False
    if (
        sense.name_class == "distinguishing"
        and earlier
        and earlier[-1].sense.kind
        and not any(w.is_thing for w in later)
    ):
        return False  # After its noun, it is more often an adverb: "fold the awning away".
    if word.is_thing or (word.at_home and (introduced or not sense.aims)):
        return True
    return _stands_as_name(order, phrase, word, earlier, later)


def _stands_as_name(
    order: Order, phrase: _Phrase, word: Word, earlier: Sequence[Word], later: Sequence[Word]
) -> bool:
    """Before the noun, as in "the sump pump", or in place of it, as in "the kitchen gizmo"."""
    if len(word.text) < 3 and word.text.isalpha():
        return False  # A slip of the finger.
    # An adjective stands before the room, as in "the wretched hall light", or shows by its ending.
    if (len(word.text) > 6 and word.text.endswith(_NOT_NAMES)) or (
        earlier and any(each.sense.room for each in later[:1]) and len(later) > 1
    ):
        return False
    for each in later:
        if each.is_thing or each.key == "room":
            return True
        if each.sense.role not in (None, "filler"):
            break
    is_tool = word.unknown and word.text.endswith(("er", "or")) and word.key not in vocabulary().heads
    if is_tool and earlier and earlier[-1].sense.kind and order.aims & {"on", "off"} and len(word.text) > 5:
        return True  # "The coffee grinder" is not the coffee.
    if not word.unknown or any(
        each.sense.kind or each.sense.product or each.sense.role == "pronoun" for each in earlier
    ):
        return False
    if order.mood is Mood.REMARK or (
        "unlock" in order.aims and "open" in order.aims and phrase.opening is None
    ):
        return False
    introduced = any(each.sense.role in ("determiner", "all") or each.is_thing for each in earlier)
    return introduced or (phrase.opening is None and bool(order.aims))
