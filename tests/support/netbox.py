"""The netbox pack's questions, a model that answers them from its tools, and a NetBox to provoke faults."""

import json
from functools import cache

from aiohttp import web

from callsite.core.chat import ToolCall
from callsite.core.score import Answer
from callsite.packs.netbox.inventory import Query
from callsite.packs.netbox.object_types import TYPES
from callsite.packs.netbox.pack import bundled_inventory
from callsite.packs.netbox.questions import make_questions
from callsite.packs.netbox.scorer import make_scorer
from callsite.running.tool_calls import run_call
from tests.support.mock import Call, MockServer, chat
from tests.support.tool_sites import asked, calling, results

INVENTORY = bundled_inventory()
QUESTIONS = {question.case.id: question for question in make_questions(INVENTORY)}
SCORER = make_scorer(INVENTORY)
TOKEN = "nbt_examplekey00.exampletoken0000000000000000000000000000"


def grade(case_id, answer):
    return SCORER.grade(Answer(answer), QUESTIONS[case_id].case)


async def call_tool(tools, name, **arguments):
    """The result as the model would see it."""
    call = ToolCall(id="1", name=f"netbox_{name}", arguments=json.dumps(arguments))
    return await run_call({tool.name: tool for tool in tools}, call, 120)


def next_move(question, seen):
    """Given the tools' results so far: the next call's arguments, or the answer. It never reads the key."""
    pages, rows = map(json.loads, seen), []
    for lookup, following in zip(question.lookups, [*question.lookups[1:], None], strict=True):
        arguments = {"object_type": lookup.type, "filters": lookup.bound(rows)}
        if following and "<untagged_vlan_id" in following.filters.values():
            arguments["fields"] = ["untagged_vlan_id"]
        rows, offset = [], 0
        while offset is not None:
            if (page := next(pages, None)) is None:
                return arguments | {"offset": offset}
            rows, offset = rows + page["results"], page.get("next_offset")
    return ", ".join(str(row[name]) for name in question.fields for row in rows)


def engineer(questions):
    by_prompt = {question.case.prompt: question for question in questions}

    def reply(call):
        move = next_move(by_prompt[asked(call)], results(call))
        return chat(move) if isinstance(move, str) else calling(("netbox_get_objects", move))

    return reply


def nested(kind, row):
    """A flat row in the shape of NetBox's API."""
    made = {"id": row["id"]}
    for name, path in kind.fields.items():
        *parents, last = path.split(".")
        place = made
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = row.get(name)
    return made


@cache
def _kinds():
    return {f"/api/{kind.path}/": kind for kind in TYPES.values()}


class MockNetBox(MockServer):
    """Serves an inventory in pages of at most 50. `fault` may return a response in a page's place."""

    method = "*"

    def __init__(self, inventory=INVENTORY):
        self.inventory, self.fault, self.next_host = inventory, lambda request: None, "netbox.invalid"
        self.methods = set()
        super().__init__()

    async def _handle(self, request):
        self.calls.append(Call(request.path_qs, dict(request.headers), {}, len(self.calls) + 1, 1))
        self.methods.add(request.method)
        if (response := self.fault(request)) is not None:
            return response
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"detail": f"Bad: {request.headers.get('Authorization')}"}, status=403)
        kind, given = _kinds()[request.path], request.query
        values = {
            name: [int(v) if name.endswith("id") else v for v in given.getall(name)]
            for name in given.keys() - {"limit", "offset", "ordering", "fields", "q"}
        }
        limit, offset = min(int(given["limit"]), 50), int(given["offset"])
        total, rows = await self.inventory.page(Query(kind, values, given.get("q", "")), limit, offset)
        more = f"http://{self.next_host}{request.path}" if offset + limit < total else None
        return web.json_response({"count": total, "next": more, "results": [nested(kind, r) for r in rows]})
