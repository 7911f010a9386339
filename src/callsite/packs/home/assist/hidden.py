"""Keeping hidden entities out of Assist's requests, out of cases, and out of the reach of tool calls."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any

from callsite.extension import CallsiteError, Case, Json, Redaction, Reply, ToolCall
from callsite.packs.home.assist.changes import read_key
from callsite.packs.home.assist.intents import INTENTS, short_name, tool_name
from callsite.packs.home.assist.inventory import Inventory
from callsite.packs.home.assist.matching import Known, aimed, match, target_of
from callsite.packs.home.assist.prompt import EMPTY, Prompt, find_prompt, without_rows
from callsite.packs.home.entity import Entity

_LISTS = {"todo_list": "todo", "calendar": "calendar"}
"""The arguments whose schema lists entities by name, and their domains."""


@dataclass(frozen=True, kw_only=True)
class Withholding(Redaction):
    """For one conversation."""

    inventory: Inventory
    prompt: Prompt
    tools: Sequence[Json]
    notice: str
    """What the user is told of a call that could only reach something hidden."""

    @cached_property
    def withheld(self) -> list[Entity]:
        return list(filter(self.inventory.withholds, self.prompt.entities))

    @cached_property
    def shown(self) -> list[Entity]:
        return list(filterfalse(self.inventory.withholds, self.prompt.entities))

    @cached_property
    def names(self) -> set[str]:
        """Those that only hidden entities have, in lower case."""
        hidden, shown = (
            {n.casefold() for e in each for n in e.names} for each in (self.withheld, self.shown)
        )
        return hidden - shown

    @property
    def rewrites_reply(self) -> bool:
        return bool(self.originals or self.withheld) or self.offered(self.tools) != list(self.tools)

    def offered(self, tools: Sequence[Json]) -> list[Json]:
        """Each script is a tool of its own, and the tools that read lists and calendars name them."""
        kept = []
        for tool in json.loads(json.dumps(tools)):
            properties = (tool.get("function", tool).get("parameters") or {}).get("properties") or {}
            lists = {name: properties[name] for name in _LISTS if "enum" in properties.get(name, ())}
            for name, schema in lists.items():
                schema["enum"] = [each for each in schema["enum"] if not self._is_hidden_list(name, each)]
            if all(schema["enum"] for schema in lists.values()) and not self._is_hidden_script(
                tool_name(tool)
            ):
                kept.append(tool)
        return kept

    def hidden(self, value: Any) -> Any:
        if isinstance(value, list):  # A tool's result lists its targets, with their ids.
            ids = (str(each.get("id")) if isinstance(each, dict) else "" for each in value)
            value = [
                each for each, key in zip(value, ids, strict=True) if not self.inventory.withholds_id(key)
            ]
        return super().hidden(value)

    def restored(self, reply: Reply) -> Reply:
        reply = super().restored(reply)
        each = [list(self._short_of_hidden(call)) for call in reply.tool_calls]
        calls = [call for some in each for call in some]
        if calls == list(reply.tool_calls):
            return reply
        return replace(reply, tool_calls=calls, text=reply.text if all(each) else self.notice)

    def _short_of_hidden(self, call: ToolCall) -> Iterator[ToolCall]:
        """A call that would reach a hidden entity, as one for an area may, is aimed at the others by name."""
        if short_name(call.name) not in INTENTS:
            arguments = call.parsed() or {}
            listed = any(self._is_hidden_list(name, arguments.get(name)) for name in _LISTS)
            named = str(arguments.get("name")).strip().casefold() in self.names
            yield from () if listed or named or self._is_hidden_script(call.name) else [call]
        elif not self._reaches_hidden(call):
            yield call
        else:
            found = match(call, replace(self.prompt, entities=tuple(self.shown)), self.tools, self._known)
            targets = [target_of(entity, found, self.prompt) for entity in found.entities]
            yield from (each for each in aimed(call, found, targets) if not self._reaches_hidden(each))

    def _reaches_hidden(self, call: ToolCall) -> bool:
        alone = (replace(self.prompt, entities=(entity,)) for entity in self.withheld)
        return any(match(call, prompt, self.tools, self._known).entities for prompt in alone)

    @cached_property
    def _known(self) -> Known:
        return self.inventory.facts(self.prompt)

    def _is_hidden_script(self, tool: str) -> bool:
        return tool.startswith("script__") and self.inventory.withholds_id(tool.replace("__", ".", 1))

    def _is_hidden_list(self, argument: str, name: object) -> bool:
        return isinstance(name, str) and self.inventory.withholds(
            Entity(f"{_LISTS[argument]}.", name.split(", ")[0])
        )


def withholding(
    case: Case, inventory: Inventory, notice: str = "", then: Redaction | None = None
) -> Withholding:
    """`then` is what else the conversation must hide."""

    def hide(text: str) -> str:
        text = without_rows(text, inventory.withholds)
        return then.hide(text) if then else text

    prompt, originals = find_prompt(case.messages or ()) or EMPTY, then.originals if then else {}
    return Withholding(
        hide, originals, inventory=inventory, prompt=prompt, tools=case.tools or (), notice=notice
    )


def without_hidden(cases: Iterable[Case], inventory: Inventory | None) -> list[Case]:
    """The cases in a home that lacks them, but for any that speaks of one or is about nothing else."""
    return list(filter(None, (_cleaned(case, inventory) if inventory else case for case in cases)))


def _cleaned(case: Case, inventory: Inventory) -> Case | None:
    hiding = withholding(case, inventory)
    messages, tools = hiding.hidden(case.messages or ()), case.tools and hiding.offered(case.tools)
    scripts = {*map(tool_name, case.tools or ())} - {*map(tool_name, tools or ())}
    if not (hiding.withheld or scripts) and tools == case.tools:
        return case
    said = json.dumps(messages[1:], ensure_ascii=False).casefold()
    if not hiding.shown or any(re.search(rf"\b{re.escape(n)}\b", said) for n in {*hiding.names, *scripts}):
        return None
    # An id tells an entity from its namesakes, so it changes when one of those goes.
    after = find_prompt(messages) or EMPTY
    ids = {old.entity_id: new.entity_id for old, new in zip(hiding.shown, after.entities, strict=True)}
    gone = {*(entity.entity_id for entity in hiding.withheld), *(f"tool.{name}" for name in scripts)}
    try:
        expected = read_key(case.expected or [])
    except ValueError as error:
        raise CallsiteError(f"{case.origin}: {error}") from None
    key = [
        {**change, "entity_id": ids.get(change["entity_id"], change["entity_id"])}
        for change in expected
        if change["entity_id"] not in gone
    ]
    known = {ids[old]: facts for old, facts in case.vars.get("known", {}).items() if old in ids}
    fields = {**case.vars, "known": known} if "known" in case.vars else case.vars
    changed = replace(case, messages=messages, tools=tools, expected=key, vars=fields)
    return changed if key or not expected else None
