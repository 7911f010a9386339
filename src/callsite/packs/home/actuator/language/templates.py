"""Matching a whole request against Home Assistant's own sentence templates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from hassil import Intents, RecognizeResult, SlotList, TextSlotList, recognize_all
from hassil.util import remove_punctuation

from callsite.packs.home.actuator.language.clauses import Mood
from callsite.packs.home.actuator.language.lexicon import QUESTIONS, intent_table, lexicon
from callsite.packs.home.actuator.language.orders import Order, Target
from callsite.packs.home.actuator.language.words import word_for
from callsite.packs.home.actuator.profiles import Finding, Profile
from callsite.packs.home.entity import Entity
from callsite.packs.home.languages import (
    QUESTION_MARK,
    UNSPACED,
    as_list,
    fold,
    is_english,
    templates_of,
    words_of,
)

_NUMBERS = ("brightness", "position", "percentage", "volume_level", "temperature")
_SEARCH = "HassMediaSearchAndPlay"
_HERE = "\0here"
# Matching takes longer with each word, and no template is this long.
_LONGEST = 200


@cache
def _intents(language: str, search: bool) -> Intents:
    data = templates_of(language)
    # The English rules tell questions for themselves.
    wanted = {*intent_table().aims, *(() if is_english(language) else (*QUESTIONS, "HassStartTimer"))}
    kept = {
        name: intent
        for name, intent in data["intents"].items()
        if (name == _SEARCH if search else name in wanted)
    }
    return Intents.from_dict({**data, "intents": kept})


@dataclass(frozen=True)
class _Match:
    intent: str
    slots: dict[str, Any]
    spoken_as: str | None
    """The domain that the name was matched as."""
    rest: Sequence[str]
    """The words outside the slots, without courtesies."""
    name_length: int


class Templates:
    def __init__(self, entities: Sequence[Entity], profiles: Sequence[Profile], language: str) -> None:
        self._language, self._profiles = language, profiles
        self._by_name: dict[str, list[Profile]] = defaultdict(list)
        for profile in profiles:
            for name in dict.fromkeys(map(fold, profile.entity.names)):
                self._by_name[name].append(profile)
        spoken_as = intent_table().spoken_as
        names = dict.fromkeys(
            (name, domain)
            for entity in entities
            for name in entity.names
            for domain in (entity.domain, spoken_as.get(entity.domain, entity.domain))
        )
        self._lists: dict[str, SlotList] = {
            "name": _slot_list((name, fold(name), {"domain": domain}) for name, domain in names),
            "area": _slot_list((a, fold(a), {}) for a in {a for e in entities for a in e.area_names}),
            "floor": _slot_list((f, fold(f), {}) for f in {f for e in entities for f in e.floor_names}),
        }

    def find(self, request: str, area: str | None, *, search: bool = False) -> list[Finding]:
        """Nothing, unless the whole request is one of the templates and the home has what it speaks of.

        Those that `search` for something to play take any words for its title, so they are tried apart.
        """
        said, polite = self._without_courtesies(request)
        matches = list(self._matches(request, search)) if len(request) <= _LONGEST else []
        known = lexicon(self._language)
        asked = bool(QUESTION_MARK.search(request)) and not polite
        question = any(match.intent in QUESTIONS for match in matches)
        # With no word that only orders use, "garage open" may as well ask or tell.
        terse = all(word in known.asking for match in matches for word in match.rest)
        orders = [(m, found) for m in matches if (found := self._finding(m, area))]
        if not orders or (asked and (terse or question)):
            later = any("conversation_command" in match.slots for match in matches)
            mood = Mood.LATER if later else Mood.QUESTION if question or orders else None
            return [Finding(Order(mood=mood, link="stop", target=Target()), [])] if mood else []
        # As in Home Assistant, a name is preferred to an area, and a long name to a short one.
        longest = max(match.name_length for match, _ in orders)
        best = {
            (found.order.aims, tuple(found.order.numbers), tuple(found.profiles)): found
            for match, found in orders
            if match.name_length == longest
        }
        aims = {aim for found in best.values() for aim in found.order.aims}
        torn = any(intent_table().opposites.get(aim) in aims for aim in aims)
        bare = said in (" ".join(words_of(request)), self._without_courtesies(request, only_please=True)[0])
        verb_first = any(said.partition(" ")[0] in cues for cues in known.cues.values())
        plain = not (asked or torn or (terse and not (bare or verb_first)))
        return [Finding(f.order, f.profiles, frozenset(f.profiles if plain else ())) for f in best.values()]

    def _without_courtesies(self, text: str, *, only_please: bool = False) -> tuple[str, bool]:
        whole = said = " ".join(words_of(text))
        courtesies = lexicon(self._language).courtesies[: 1 if only_please else None]
        for phrase in sorted(filter(None, courtesies), key=len, reverse=True):
            said = (
                said.replace(phrase, " ")
                if UNSPACED.search(phrase)
                else f" {said} ".replace(f" {phrase} ", " ")
            )
        said = " ".join(said.split())
        return said, said != whole

    def _matches(self, request: str, search: bool) -> Iterator[_Match]:
        results: Iterable[RecognizeResult] = recognize_all(
            request,
            _intents(self._language, search),
            slot_lists=self._lists,
            intent_context={"area": {"value": _HERE, "text": ""}},
        )
        said = self._without_courtesies(request)[0]
        for result in results:
            rest, name = said, result.entities.get("name")
            for slot in result.entities_list:
                rest = rest.replace(" ".join(words_of(slot.text)), " ", 1) if slot.text else rest
            yield _Match(
                result.intent.name,
                {key: slot.value for key, slot in result.entities.items()},
                result.context.get("domain") if name else None,
                lexicon(self._language).split(rest),
                len(name.text.strip()) if name else 0,
            )

    def _finding(self, match: _Match, area: str | None) -> Finding | None:
        aims = (
            {"media_player": "play"} if match.intent == _SEARCH else intent_table().aims.get(match.intent, {})
        )
        slots = match.slots
        profiles = [p for p in self._named(match) if p.entity.domain in aims]
        # A vacuum is sent to an area, wherever it stands.
        place = None if match.intent == "HassVacuumCleanArea" else slots.get("area")
        here = fold(area) if area and place in (None, _HERE) else None
        if place not in (None, _HERE) or "floor" in slots:
            there = [
                p for p in profiles if _is_in(p.entity, None if place == _HERE else place, slots.get("floor"))
            ]
            # What has no area may be anywhere. In English, the rules can tell better from its name.
            unplaced = "name" in slots and not is_english(self._language)
            profiles = there or [p for p in profiles if unplaced and not p.entity.area]
            many = "name" not in slots
        elif (
            here and (place or "name" in slots) and (near := [p for p in profiles if _is_in(p.entity, here)])
        ):
            profiles, many = near, "name" not in slots
        else:
            many = "domain" in slots and "name" not in slots and place is None
        if not profiles or self._is_only_a_name(match, profiles[0]):
            return None
        aim = aims[profiles[0].entity.domain]
        if match.spoken_as == "cover" and profiles[0].entity.domain == "lock":
            aim = {"HassTurnOn": "open", "HassTurnOff": "lock"}[match.intent]
        return Finding(_order(aim, match, many=many), profiles)

    def _named(self, match: _Match) -> list[Profile]:
        slots, spoken_as = match.slots, intent_table().spoken_as
        if "name" in slots:
            named = self._by_name.get(slots["name"], [])
            if own := [p for p in named if p.entity.domain == match.spoken_as]:
                return own
            return [p for p in named if spoken_as.get(p.entity.domain) == match.spoken_as]
        domains, classes = as_list(slots.get("domain")), as_list(slots.get("device_class"))
        found = [
            profile
            for profile in self._profiles
            if not profile.entity.attributes.get("entity_category")
            and (profile.entity.domain in domains or not domains)
            and (profile.entity.attributes.get("device_class") in classes or not classes)
        ]
        if match.intent.startswith("HassShoppingList"):
            return [p for p in found if p.entity.entity_id == "todo.shopping_list"]
        return found if domains or classes or not match.intent.startswith("HassTurn") else []

    def _is_only_a_name(self, match: _Match, profile: Profile) -> bool:
        """Home Assistant switches on whatever is named with no verb. The guard leaves that to the model."""
        known = lexicon(self._language)
        directs = (w not in known.neutral or any(w in c for c in known.cues.values()) for w in match.rest)
        switches = match.intent == "HassTurnOn" and profile.entity.domain not in ("lock", "cover")
        return switches and "name" in match.slots and not any(directs)


def _slot_list(values: Iterable[tuple[str, str, dict[str, Any]]]) -> TextSlotList:
    rows = [
        (text, value, context)
        for name, value, context in values
        if (text := remove_punctuation(name).strip())
    ]
    return TextSlotList.from_tuples(sorted(rows, key=lambda row: row[0]), allow_template=False)


def _is_in(entity: Entity, area: str | None, floor: str | None = None) -> bool:
    in_area = area is None or area in map(fold, entity.area_names)
    return in_area and (floor is None or floor in map(fold, entity.floor_names))


def _order(aim: str, match: _Match, *, many: bool) -> Order:
    slots = match.slots
    order = Order(mood=Mood.ORDER, link="stop", target=Target(many=many), has_verb=True)
    order.numbers = [float(slots[name]) for name in _NUMBERS if isinstance(slots.get(name), int | float)]
    order.aspects = {"temperature" if "temperature" in slots else "level"} if order.numbers else set()
    if "color" in slots:
        aim, order.values = "choose", [word_for(str(slots["color"]))]
    if (step := slots.get("volume_step")) is not None:
        aim = step if isinstance(step, str) else "up" if step > 0 else "down"
    order.aims, order.by_name = frozenset({aim}), "name" in slots or "floor" in slots
    return order
