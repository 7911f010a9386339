"""The prompt that goes with a shortlist: what never changes first, and the request last."""

import json
from collections.abc import Sequence
from functools import cache

from callsite.core.chat import Message
from callsite.packs.home.actuator.schema import services_of
from callsite.packs.home.actuator.vocabulary import read_data
from callsite.packs.home.entity import Entity
from callsite.packs.home.prompts import describe_entities


@cache
def instructions() -> str:
    return str(read_data("prompt")["instructions"])


def conversation(entities: Sequence[Entity], request: str) -> list[Message]:
    return [*_examples(), _question(entities, request)]


@cache
def _examples() -> tuple[Message, ...]:
    return tuple(
        message
        for example in read_data("prompt")["examples"]
        for message in (
            _question([Entity(**device) for device in example["devices"]], example["request"]),
            {"role": "assistant", "content": json.dumps(example["answer"], separators=(",", ":"))},
        )
    )


def _question(entities: Sequence[Entity], request: str) -> Message:
    domains = dict.fromkeys(entity.domain for entity in entities)
    lines = [describe_entities(entities) or "No devices.", *map(_services, domains), f"Request: {request}"]
    return {"role": "user", "content": "\n".join(lines)}


def _services(domain: str) -> str:
    offered = services_of(domain).items()
    return f"{domain}: " + ", ".join(
        f"{name}({', '.join(fields)})" if fields else name for name, fields in offered
    )
