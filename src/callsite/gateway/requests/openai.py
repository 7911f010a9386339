"""A request to `/v1/chat/completions`."""

from callsite.core.chat import Json, Request


def read_request(body: Json) -> Request:
    wanted = body.get("response_format") or {}
    return Request(
        messages=checked_messages(body),
        tools=body.get("tools") or None,
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        json_schema=wanted["json_schema"].get("schema") if wanted.get("type") == "json_schema" else None,
    )


def checked_messages(body: Json) -> list[Json]:
    messages = body.get("messages")
    if not isinstance(messages, list) or not all(
        isinstance(message, dict) and isinstance(message.get("role"), str) for message in messages
    ):
        raise ValueError('"messages" must be a list of objects that each have a "role"')
    return messages
