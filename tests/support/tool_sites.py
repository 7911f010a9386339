"""A small site with tools, and models that follow a script."""

import json

from callsite import Case, Site, ToolError
from tests.support.mock import chat

STOCK = {"bolt": 40, "nut": 7, "washer": 0}


def stock(part: str) -> dict:
    """How many of a part are in stock."""
    if part not in STOCK:
        raise ToolError(f"There is no part {part}.")
    return {"part": part, "count": STOCK[part]}


def stock_site(parts=STOCK, **settings):
    cases = [Case(id=part, prompt=part, expected=str(STOCK[part])) for part in parts]
    return Site(name="stock", cases=cases, **{"scorer": "exact", "tools": [stock], **settings})


def calling(*calls, **message):
    """A reply with tool calls, each a name and its arguments."""
    made = [
        {
            "id": f"id{number}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for number, (name, given) in enumerate(calls)
    ]
    return chat(None, "tool_calls", tool_calls=made, **message)


def asked(call):
    return next(message["content"] for message in call.body["messages"] if message["role"] == "user")


def results(call):
    return [message["content"] for message in call.body["messages"] if message["role"] == "tool"]


def clerk(call):
    """Looks the part up, then answers with its count."""
    if not results(call):
        return calling(("stock", {"part": asked(call)}))
    return chat(str(json.loads(results(call)[-1])["count"]))


def script(*replies):
    """Gives each reply in turn, by how far the conversation has come."""
    return lambda call: replies[sum(message["role"] == "assistant" for message in call.body["messages"])]


def trials(project, site="stock", model="m"):
    """Each case's observation and whole reply."""
    found = project.results()
    seen = found.sites[site].cells[model].observations
    replies = found.replies([each.trial for each in seen])
    return [(each, replies[each.trial]) for each in seen]
