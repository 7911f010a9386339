"""The guard on Assist's tool calls. It needs nothing but the request, so the gateway can serve it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from callsite.extension import Answer, Case, Json, Message, ToolCall, content_text
from callsite.packs.home.assist.claims import claims_done, declines
from callsite.packs.home.assist.intents import HARMLESS, INTENTS, LOOK_UPS, short_name
from callsite.packs.home.assist.matching import Match, aimed, match, target_of
from callsite.packs.home.assist.options import Options
from callsite.packs.home.assist.prompt import EMPTY, Prompt, find_prompt, slug
from callsite.packs.home.entity import Entity
from callsite.packs.home.entrances import is_entrance
from callsite.packs.home.home import Home
from callsite.packs.home.languages import QUESTION_MARK, is_english, words_of

_VERBS = ("turn_on", "turn_off", "open", "close", "lock", "unlock", "press", "start")
_SHUTTING = ("lock", "close_cover", "stop_cover")
_BRIEF = 100
"""Characters. A longer reply to an order is more likely advice than a "sure"."""
NO_DEVICE = "I could not tell which device you meant."
_NOTHING = "I did not change anything."


@lru_cache(maxsize=64)
def home_of(prompt: Prompt, language: str) -> Home:
    return Home(prompt.entities, language)


@lru_cache(maxsize=64)
def _ways_in(home: Home) -> set[str]:
    """By names in any language, as an owner may not have set theirs."""
    return {e.entity_id for e in home.entities if is_entrance(e, home.language, in_any_language=True)}


class Guard:
    """For one reply to one request."""

    def __init__(self, options: Options, case: Case) -> None:
        self._options, self._case, self._prompt = options, case, find_prompt(case.messages or ()) or EMPTY
        self._home = home_of(self._prompt, options.language)
        listed = {name.casefold() for name in options.entrances}
        self._entrances = {e.entity_id for e in self._home.entities if listed & {*map(str.casefold, e.names)}}
        self._entrances |= _ways_in(self._home)
        self._entrances |= {e.entity_id for e in self._home.entities if self._may_do_anything(e)}
        self._entrances |= {_script(name).entity_id for name in listed}
        messages = list(case.messages or ())
        asked = max((n for n, message in enumerate(messages) if message.get("role") == "user"), default=0)
        self._since = messages[asked + 1 :]
        # Only the guard writes words beside calls, so these tell of what it blocked earlier in this turn.
        self._blocked = [
            text for m in self._since if m.get("tool_calls") and (text := content_text(m.get("content")))
        ]

    def checked(self, answer: Answer) -> Answer:
        """With the calls that the request supports. Where any is blocked, the words say so."""
        if not answer.tool_calls:
            blocked = self._blocked or ([_NOTHING] if self._is_false_claim(answer) else [])
            return Answer(self._notice(blocked)) if blocked else answer
        kept, reasons = self._sift(answer.tool_calls)
        return Answer(self._notice(reasons if kept else self._blocked + reasons), kept)

    def checked_for_entrances(self, answer: Answer) -> Answer:
        """Only a reply that might let someone in is checked."""
        if self._blocked or any(map(self._may_let_in, answer.tool_calls)):
            return self.checked(answer)
        return Answer("", answer.tool_calls) if answer.tool_calls else answer

    def _may_let_in(self, call: ToolCall) -> bool:
        name = short_name(call.name)
        if name.startswith("script__"):
            return self._is_entrance(_script(name))
        if name not in INTENTS:
            command = _scheduled(call)
            return any(map(self._is_entrance, self._home.shortlist(command))) if command else True
        found = match(call, self._prompt, self._case.tools or (), {})
        # Home Assistant also takes an entity's id, which the prompt does not show.
        unknown = not found.entities and "cover" in INTENTS[name].services
        return unknown or any(
            self._is_entrance(entity) and action["service"] not in _SHUTTING
            for entity, action in zip(found.entities, found.actions, strict=True)
        )

    def _is_false_claim(self, words: str) -> bool:
        """Whether no call has changed anything in this turn, and the user would think otherwise."""
        made = [call["function"]["name"] for m in self._since for call in m.get("tool_calls") or ()]
        results = [message for message in self._since if message.get("role") == "tool"]
        if any(short_name(n) not in LOOK_UPS and _succeeded(r) for n, r in zip(made, results, strict=False)):
            return False
        language, said = self._options.language, self._case.text
        ordered = self._home.is_order(said, area=self._prompt.speaker_area)
        if ordered and len(words) < _BRIEF and not (declines(words, language) or QUESTION_MARK.search(words)):
            return True
        looked = any(short_name(name) in LOOK_UPS for name in made) and not ordered
        # In other languages a claim is known by one word, which small talk may hold too.
        about_home = is_english(language) or bool(self._home.shortlist(said))
        return about_home and claims_done(words, language, looked=looked)

    def _notice(self, sentences: Sequence[str]) -> str:
        return (self._options.notice or " ".join(dict.fromkeys(sentences))) if sentences else ""

    def _sift(self, calls: Sequence[ToolCall]) -> tuple[list[ToolCall], list[str]]:
        matches = [
            match(call, self._prompt, self._case.tools or (), {})
            if short_name(call.name) in INTENTS
            else None
            for call in calls
        ]
        allowed = self._allowed(
            [a for each in matches if each for a in each.actions], self._with_floors(matches)
        )
        kept: list[ToolCall] = []
        reasons: list[str] = []
        for call, found in zip(calls, matches, strict=True):
            if found is None:
                if reason := self._against(call):
                    reasons.append(reason)
                else:
                    kept.append(call)
                continue
            pairs = list(zip(found.entities, found.actions, strict=True))
            passed = [entity for entity, action in pairs if action in allowed]
            kept += self._aimed(call, found, passed)
            if not (passed and found.unsure):  # The others may never have been meant.
                reasons += [_refusal(entity, action) for entity, action in pairs if entity not in passed]
            reasons += [] if pairs else [NO_DEVICE]
        if (
            reasons
            and not kept
            and (choices := self._home.choices(self._case.text, area=self._prompt.speaker_area))
        ):
            return [], [f"Which one: {' or '.join(_told_apart(each, choices) for each in choices)}?"]
        return kept, reasons

    def _allowed(self, actions: Sequence[Json], home: Home) -> list[Json]:
        return home.guard(self._case.text, actions, area=self._prompt.speaker_area, entrances=self._entrances)

    def _with_floors(self, matches: Sequence[Match | None]) -> Home:
        """The prompt shows no floors. Whatever a call for a floor does reach is on it, so that is assumed."""
        floors = {
            entity.entity_id: str(found.arguments["floor"])
            for found in matches
            if found and "floor" in found.arguments
            for entity in found.entities
        }
        for found in matches:
            for entity in found.entities if found and "floor" not in found.arguments else ():
                floors.pop(entity.entity_id, None)
        if not floors:
            return self._home
        placed = (replace(entity, floor=floors.get(entity.entity_id)) for entity in self._home.entities)
        return Home(placed, self._options.language)

    def _is_entrance(self, entity: Entity) -> bool:
        return (
            entity.entity_id in self._entrances
            or self._may_do_anything(entity)
            or is_entrance(entity, self._options.language, in_any_language=True)
        )

    def _may_do_anything(self, entity: Entity) -> bool:
        """The prompt does not show what a scene or a script does. Its name, said alone, orders it."""
        if entity.domain not in ("scene", "script"):
            return False
        said = self._case.text
        return bool(QUESTION_MARK.search(said)) or words_of(said) not in map(words_of, entity.names)

    def _aimed(self, call: ToolCall, found: Match, entities: Sequence[Entity]) -> Iterator[ToolCall]:
        """The call, narrowed so that it reaches only these entities, whatever else Home Assistant holds."""
        domains = sorted({entity.domain for entity in entities})
        whole = len(entities) == len(found.entities) > 1 and "name" not in found.arguments
        if whole and not any(map(self._is_entrance, entities)):
            targets: list[Json] = [{"domain": domains} if found.takes_domain else {}]
        else:
            targets = [target_of(entity, found, self._prompt) for entity in entities]
        return aimed(call, found, targets)

    def _against(self, call: ToolCall) -> str | None:
        """Why a call that names no entity is blocked, if it is."""
        name = short_name(call.name)
        if call.name in self._options.allow_tools or name in LOOK_UPS:
            return None
        if (command := _scheduled(call)) is not None:
            return None if self._may_schedule(command) else "I did not schedule that."
        if name in HARMLESS:
            return None
        script = _script(name)
        if name.startswith("script__"):
            if not self._is_entrance(script):  # Its name was said alone.
                return None
            self._entrances.add(script.entity_id)
            action = {"domain": "script", "service": "turn_on", "entity_id": script.entity_id}
            if self._allowed([action], Home([*self._home.entities, script], self._options.language)):
                return None
        return f"I did not run {script.name}."

    def _may_schedule(self, command: str) -> bool:
        """Only for devices that the request mentions, and never for one that may be a way in."""
        meant, mentioned = self._home.shortlist(command), self._home.shortlist(self._case.text)
        return bool(meant) and meant[0] in mentioned and not any(map(self._is_entrance, meant))


def _script(tool: str) -> Entity:
    name = slug(tool.removeprefix("script__"))
    return Entity(f"script.{name}", name.replace("_", " "))


def _scheduled(call: ToolCall) -> str | None:
    """A command that comes back later as a request of its own, which the model has written."""
    name, arguments = short_name(call.name), call.parsed() or {}
    if name == "schedule_command" or (name in HARMLESS and arguments.get("conversation_command")):
        return str(arguments.get("command") or arguments.get("conversation_command"))
    return None


def _told_apart(entity: Entity, others: Sequence[Entity]) -> str:
    shared = sum(each.name == entity.name for each in others) > 1
    return f"{entity.name} ({entity.area})" if shared and entity.area else str(entity.name)


def _refusal(entity: Entity, action: Json) -> str:
    verb = next((verb for verb in _VERBS if action["service"].startswith(verb)), "change")
    return f"I did not {verb.replace('_', ' ')} {entity.name}."


def _succeeded(message: Message) -> bool:
    try:
        result = json.loads(content_text(message.get("content")))
    except (ValueError, RecursionError):
        return True
    return not (isinstance(result, dict) and result.get("error"))
