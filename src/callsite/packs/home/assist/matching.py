"""The entities that a tool call reaches. It follows `async_match_targets` in Home Assistant 2026.12."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from callsite.extension import Json, ToolCall
from callsite.packs.home.assist.intents import INTENTS, Intent, short_name, tool_name
from callsite.packs.home.assist.prompt import Prompt, slug
from callsite.packs.home.entity import Entity

Known = Mapping[str, Mapping[str, Any]]
"""What is known of an entity beyond the prompt: its `id`, `device_class` and `floor` names."""

_CLASSES = {
    "button": "identify restart update",
    "cover": "awning blind curtain damper door garage gate shade shutter window",
    "media_player": "tv speaker receiver projector",
    "switch": "outlet switch",
    "valve": "water gas",
    "humidifier": "humidifier dehumidifier",
}


@dataclass(frozen=True, kw_only=True)
class Match:
    """What a call would do. With no entities, Home Assistant refuses it, and `problem` says why."""

    entities: Sequence[Entity] = ()
    actions: Sequence[Json] = ()
    """One service call for each entity."""
    arguments: Json = field(default_factory=dict)
    """Those that Home Assistant reads."""
    takes_domain: bool = False
    unsure: str | None = None
    """An argument that the prompt gives no way to test. The call may then reach only some of the entities."""
    problem: str = ""


def match(call: ToolCall, prompt: Prompt, tools: Sequence[Json], known: Known) -> Match:
    """For a call of one of `INTENTS`."""
    tool = next((each.get("function", each) for each in tools if tool_name(each) == call.name), None)
    if tool is None:
        return Match(problem="no such tool was offered")
    if (given := call.parsed()) is None:
        return Match(problem="its arguments are not a JSON object")
    intent, schema = INTENTS[short_name(call.name)], tool.get("parameters") or {}
    declared = schema.get("properties") or {}
    read = {*declared, "device_class"} if "domain" in declared else set(declared)
    arguments = {
        name: _repaired(value) for name, value in given.items() if name in read and not _blank(value)
    }
    if missing := [name for name in schema.get("required") or () if name not in arguments]:
        return Match(problem=f'it has no "{missing[0]}"')
    try:
        values = {
            to: convert(arguments[name]) for name, (to, convert) in intent.slots.items() if name in arguments
        }
        filters = _filters(
            {name: arguments[name] for name in arguments if name not in intent.slots}, declared
        )
    except (TypeError, ValueError, OverflowError):
        return Match(problem="Home Assistant would refuse its arguments")
    found, unsure = _targets(intent, filters, prompt, known)
    if len(found) > 1 and not unsure and ("name" in filters or intent.single):
        found = [entity for entity in found if prompt.speaker_area and entity.area == prompt.speaker_area]
        if len(found) != 1:
            return Match(problem="several entities match it")
    found = [entity for entity in found if entity.domain in intent.services]
    return Match(
        entities=found,
        actions=[_action(intent, entity, values) for entity in found],
        arguments=arguments,
        takes_domain="domain" in declared,
        unsure=unsure,
        problem="" if found else "it matches nothing that it can change",
    )


def target_of(entity: Entity, found: Match, prompt: Prompt) -> Json:
    """The arguments that narrow a call to one of its entities."""
    twins = [each for each in prompt.entities if (each.name, each.domain) == (entity.name, entity.domain)]
    area = {"area": entity.area} if len(twins) > 1 and entity.area else {}
    domain = {"domain": [entity.domain]} if found.takes_domain else {}
    return {**area, **found.arguments, "name": entity.name, **domain}


def aimed(call: ToolCall, found: Match, targets: Sequence[Json]) -> Iterator[ToolCall]:
    """One call for each target."""
    for number, target in enumerate(targets):
        arguments = json.dumps(found.arguments | target, ensure_ascii=False)
        yield replace(call, arguments=arguments, id=f"{call.id}_{number}" if number and call.id else call.id)


def _blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _repaired(value: Any) -> Any:
    """The Ollama integration reads a list that was written as text."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _filters(arguments: Json, declared: Json) -> Json:
    filters: Json = {}
    for name in ("name", "area", "floor"):
        if isinstance(value := arguments.get(name), list | dict):
            raise TypeError(name)
        if value is not None and (name, value) != ("name", "all"):
            filters[name] = str(value)
    for name in ("domain", "device_class"):
        if value := arguments.get(name):
            filters[name] = {str(each) for each in (value if isinstance(value, list) else [value])}
            allowed = declared.get(name, {}).get("items", {}).get("enum")
            if allowed and not filters[name] <= set(allowed):
                raise ValueError(name)
    return filters


def _targets(intent: Intent, filters: Json, prompt: Prompt, known: Known) -> tuple[list[Entity], str | None]:
    if len(intent.services) == 1:
        filters = {"domain": set(intent.services), **filters}
    if not filters:
        return [], None  # It will not target the whole home.
    found, unsure = [], None
    for entity in prompt.entities:
        facts = known.get(entity.entity_id, {})
        verdicts = {name: _passes(entity, facts, name, wanted) for name, wanted in filters.items()}
        if False not in verdicts.values():
            found.append(entity)
            unsure = next((name for name, verdict in verdicts.items() if verdict is None), unsure)
    return found, unsure


def _passes(entity: Entity, facts: Mapping[str, Any], name: str, wanted: Any) -> bool | None:
    """None where it depends on something that is not known."""
    if name == "domain":
        return entity.domain in wanted
    if name == "area":
        return _among(wanted, entity.area_names) or bool(entity.area and wanted == slug(entity.area))
    if name == "floor":
        if "floor" in facts:
            return _among(wanted, facts["floor"])
        return None if entity.area else False
    if name == "device_class":
        if "device_class" in facts:
            return facts["device_class"] in wanted
        return False if wanted.isdisjoint(_CLASSES.get(entity.domain, "").split()) else None
    if _among(wanted, entity.names) or wanted == facts.get("id"):
        return True
    return None if wanted == entity.entity_id and "id" not in facts else False


def _among(name: str, names: Sequence[str]) -> bool:
    return name.strip().casefold() in {each.strip().casefold() for each in names}


def _action(intent: Intent, entity: Entity, values: Json) -> Json:
    data = {**intent.data, **values}
    service = intent.services[entity.domain].format(step=data.pop("step", "up"))
    action = {"domain": entity.domain, "service": service, "entity_id": entity.entity_id}
    return action | ({"service_data": data} if data else {})
