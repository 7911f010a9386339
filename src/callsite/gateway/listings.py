"""The pages that describe the gateway: its models, its health and its metrics."""

import hashlib
from importlib.metadata import version

from aiohttp import web

from callsite.core.chat import Json
from callsite.gateway.metrics import Labels
from callsite.gateway.replies.ollama import timestamp
from callsite.gateway.state import Gateway


class Listings:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def _names(self) -> list[str]:
        """Any name is taken. These are for the clients that look theirs up first."""
        table = self._gateway.router.table
        reference = table.config.models.get(table.reference or "")
        known_as = [reference.model.partition(":")[2]] if reference else []
        # Another model's name would not choose that model, so it is not offered.
        return list(dict.fromkeys([*table.sites, table.default.targets[0].name, *known_as]))

    async def models(self, request: web.Request) -> web.Response:
        """OpenAI and Anthropic share the path, and are told apart by a header."""
        names = self._names()
        paging = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
        return web.json_response(
            {"object": "list", "data": [_model(name, request) for name in names], **paging}
        )

    async def model(self, request: web.Request) -> web.Response:
        return web.json_response(_model(request.match_info["name"], request))

    async def tags(self, _: web.Request) -> web.Response:
        return web.json_response({"models": [_tag(name) for name in self._names()]})

    async def show(self, _: web.Request) -> web.Response:
        return web.json_response({"details": {}, "model_info": {}, "capabilities": ["completion", "tools"]})

    async def version(self, _: web.Request) -> web.Response:
        return web.json_response({"version": version("callsite")})

    async def health(self, _: web.Request) -> web.Response:
        """It needs no key, so it names nothing."""
        gateway = self._gateway
        status = {
            "status": "draining" if gateway.draining else "ok",
            "routes_ok": gateway.router.problem is None,
        }
        return web.json_response(status, status=503 if gateway.draining else 200)

    async def metrics(self, _: web.Request) -> web.Response:
        gateway = self._gateway
        up: dict[Labels, float] = {
            (("model", name),): int(not all(replica.breaker.tripped for replica in upstream.replicas))
            for name, upstream in gateway.router.table.upstreams.items()
        }
        gauges: dict[str, dict[Labels, float]] = {
            "in_flight": {(): len(gateway.deadlines)},
            "spent_today_usd": {(): gateway.budget.spent},
            "routes_ok": {(): int(gateway.router.problem is None)},
            "upstream_up": up,
        }
        body = gateway.metrics.render(gauges).encode(errors="replace")
        return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


def _model(name: str, request: web.Request) -> Json:
    if "anthropic-version" in request.headers:
        return {"id": name, "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, "object": "model", "created": 0, "owned_by": "callsite"}


def _tag(name: str) -> Json:
    digest = hashlib.sha256(name.encode()).hexdigest()
    return {
        "name": name,
        "model": name,
        "modified_at": timestamp(),
        "size": 0,
        "digest": digest,
        "details": {},
    }
