"""Reading the home out of Assist's system prompt, and writing another list of entities into it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from callsite.extension import CallsiteError, Case, Message, content_text
from callsite.packs.home.entity import Entity

_LIST = re.compile(r"^- names: .*\n(?:(?:- names: |  ).*(?:\n|\Z))+", re.MULTILINE)
# A value that holds line breaks goes on after blank lines.
_ROW = re.compile(r"^- names: .*(?:\n  .*|\n+   .*)*\n?", re.MULTILINE)
_SPEAKER = re.compile(r"^You are in area (.+?)(?: \(floor .+\))? and all ", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Prompt:
    """It lists names, domains and areas. It has no ids, so they are made from the names."""

    before: str
    after: str
    entities: tuple[Entity, ...]
    speaker_area: str | None

    def listing(self, entities: Iterable[Entity]) -> str:
        """The same prompt with these entities in place of its own."""
        rows = [
            {"names": ", ".join(entity.names), "domain": entity.domain}
            | ({"areas": ", ".join(entity.area_names)} if entity.area else {})
            for entity in entities
        ]
        return self.before + yaml.safe_dump(rows, allow_unicode=True, sort_keys=False) + self.after


EMPTY = Prompt("", "", (), None)
"""For an agent that has no entities."""


def slug(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def find_prompt(messages: Sequence[Message]) -> Prompt | None:
    """None if the conversation is not Assist's."""
    first = messages[0] if messages else {}
    return read_prompt(content_text(first.get("content"))) if first.get("role") == "system" else None


def prompt_of(case: Case) -> Prompt:
    if prompt := find_prompt(case.messages or ()):
        return prompt
    raise CallsiteError(
        "its system prompt has no list of entities, as Assist's has. In Home Assistant, let the conversation "
        "agent use Assist, and expose some entities."
    )


@lru_cache(maxsize=64)
def read_prompt(text: str) -> Prompt | None:
    # The owner's own instructions come first, and may hold a list too.
    for found in reversed(list(_LIST.finditer(text))):
        if rows := _rows(found[0]):
            after = text[found.end() :]
            speaker = _SPEAKER.search(text)
            return Prompt(text[: found.start()], after, _entities(rows), speaker[1] if speaker else None)
    return None


def without_rows(text: str, unwanted: Callable[[Entity], bool]) -> str:
    """For the prompt, and for the results of `GetLiveContext`, which list entities in the same way."""
    return _ROW.sub(lambda row: "" if any(map(unwanted, _entities(_rows(row[0])))) else row[0], text)


@lru_cache(maxsize=4096)
def _rows(listing: str) -> Sequence[Any]:
    try:
        rows = yaml.load(listing, yaml.BaseLoader)  # It makes only text, lists and dicts.
    except (yaml.YAMLError, RecursionError):
        return ()
    return rows if all(map(_is_entity, rows)) else ()


def _is_entity(row: Any) -> bool:
    fields = (row.get("names"), row.get("domain"), row.get("areas", ""))
    return all(isinstance(field, str) for field in fields)


def _entities(rows: Sequence[Any]) -> tuple[Entity, ...]:
    plain = [f"{row['domain']}.{slug(row['names'].split(', ')[0]) or 'unnamed'}" for row in rows]
    shared = {each for each, times in Counter(plain).items() if times > 1}
    entities: dict[str, Entity] = {}
    for base, row in zip(plain, rows, strict=True):
        name, *aliases = row["names"].split(", ")
        area, *area_aliases = row.get("areas", "").split(", ")
        entity_id = base = f"{base}_{slug(area)}" if base in shared and area else base
        number = 1
        while entity_id in entities:
            number += 1
            entity_id = f"{base}_{number}"
        entities[entity_id] = Entity(
            entity_id, name, area or None, aliases=tuple(aliases), area_aliases=tuple(area_aliases)
        )
    return tuple(entities.values())
