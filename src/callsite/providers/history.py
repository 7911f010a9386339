"""Reading the parts of an OpenAI-shaped conversation that other protocols spell differently."""

import json
import re

from callsite.core.chat import Json, Outcome
from callsite.providers.base import CallFailed

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


def arguments_object(call: Json) -> Json:
    arguments = call["function"].get("arguments") or {}
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise CallFailed(
            f'The call to "{call["function"].get("name")}" in the conversation has arguments that are not a '
            "JSON object, which this provider cannot take. Mend them in the case.",
            Outcome.PROTOCOL,
        )
    return parsed


def image_source(part: Json) -> tuple[str | None, str]:
    """The media type and base64 data of an image part, or None and its address."""
    image = part["image_url"]
    url = image["url"] if isinstance(image, dict) else image
    inline = _DATA_URL.fullmatch(url)
    return (inline[1], inline[2]) if inline else (None, url)


def untranslatable(what: str, provider: str) -> CallFailed:
    return CallFailed(f"The {provider} provider cannot send {what}.", Outcome.UNSUPPORTED)
