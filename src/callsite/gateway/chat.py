"""One chat request, from its site to its record."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

from aiohttp import web

from callsite.config.schema import check_name
from callsite.core.chat import Outcome, Reply
from callsite.core.errors import CallFailed, CallsiteError
from callsite.core.record import HUNG_UP, CallRecord, FoundBy
from callsite.gateway.following import OFF_ROUTE
from callsite.gateway.protection import Protection
from callsite.gateway.shared import SharedValues
from callsite.gateway.state import Gateway
from callsite.gateway.stream import ClientStream
from callsite.models.call import Attempt
from callsite.models.failures import HungUp
from callsite.routing.own import Own
from callsite.routing.proxied import ProxiedExecution
from callsite.routing.table import Target
from callsite.server.errors import error_response, http_error
from callsite.server.requests import bad_request
from callsite.traffic.discovery.sketch import Sketch
from callsite.wire.base import ClientRequest
from callsite.wire.codec import dumps
from callsite.wire.errors import HttpError
from callsite.wire.relay import encode_reply
from callsite.wire.writer import Completion, Writer

SITE_HEADER = "X-Callsite"
_LONGEST_NAME = 100
_LAST_WRITE_S = 2.0
_HEADER_SAFE = " !\"#$&'()*+,/:;<=>?@[]^`{|}"


class Chat:
    def __init__(self, gateway: Gateway, request: web.Request, client: ClientRequest, raw: bytes) -> None:
        self._time, self._started = time.time(), time.perf_counter()
        self._gateway, self._client, self._table = gateway, client, gateway.router.table
        self._request, self._raw = request, raw
        self._sketch: Sketch | None = None
        self._site, self._found_by = self._find_site(request)
        self._protection: Protection | None = None
        if protected := self._table.protected.get(self._site or ""):
            self._protection = Protection(protected, client, routed=self._site in self._table.routes)
            self._client = self._protection.client
            self._raw = raw if self._client is client else dumps(self._client.body)
        self._own: Own | None = None
        self._turn: dict[str, bytes] = {}
        self._diverted: str | None = None
        """Why the call is not put to the first model of its site's route."""

    async def serve(self) -> web.StreamResponse:
        self._stream = ClientStream(self._request, self._client.wire.writer.stream_type, self._headers)
        if shared := self._gateway.shared.values:
            await self._learn_turns(shared)
        await self._prepare()
        status, error = HUNG_UP, None
        try:
            response = await self._answer()
            status = 200
        except HungUp:
            return self._stream.abort()
        except HttpError as raised:
            status, error = 502 if self._stream.started else raised.status, raised
            return await self._send_error(raised)
        finally:
            self._observe(status, error)
            # These point back here, which would keep the request alive until a garbage collection.
            del self._stream, self._execution
        return response

    async def _learn_turns(self, shared: SharedValues) -> None:
        turns = self._gateway.turns
        if marks := turns.marks_in(self._client):
            for mark, data in zip(marks, await shared.read(marks), strict=True):
                if data:
                    turns.learn(mark, data)

    async def _prepare(self) -> None:
        table, client, site = self._table, self._client, self._site
        try:
            self._own = None if table.default else await table.own.of(client.wire, client.model, site)
        except HttpError:
            if site not in table.routes:
                raise
        targets, raw, protection = self._targets(), self._raw, self._protection
        if protection and all(target.local for target in targets):
            client = protection.for_local_models()
            raw = raw if client is self._client else dumps(client.body)
        # Where other models answer too, a conversation may hold what the gateway made of their replies.
        mixed = site in table.routes and any(each["role"] == "assistant" for each in client.request.messages)
        self._execution = ProxiedExecution(
            targets,
            client,
            self._gateway.turns,
            self._gateway.forwarded(self._request, client.wire, self._own, None if mixed else raw),
            kind=site,
            stream=self._stream if client.streams else None,
            finish=protection.delivered if protection and protection.rewrites_reply else None,
        )

    def _find_site(self, request: web.Request) -> tuple[str | None, FoundBy | None]:
        table, traffic = self._table, self._gateway.traffic
        if name := unquote(request.headers.get(SITE_HEADER, "")).strip():
            if len(name) > _LONGEST_NAME and name not in table.sites:
                raise bad_request(f"the site in {SITE_HEADER} is longer than {_LONGEST_NAME} characters")
            try:
                return check_name(name), "header"
            except ValueError as error:
                raise bad_request(f"in {SITE_HEADER}, {error}".rstrip(".")) from None
        # Ollama's clients may add the tag that its own model names have.
        for name in (self._client.model, self._client.model.removesuffix(":latest")):
            if name in table.sites:
                return name, "model"
        for name, each in table.protected.items():
            if each.recognises and each.recognises(self._client.request):
                return name, "cases"
        site, self._sketch = traffic.identify(self._client.request)
        if site not in table.sites and (known := table.recogniser.site_for(self._sketch, site, traffic)):
            return known, "cases"
        return site, "prompt" if site else None

    def _targets(self) -> list[Target]:
        """The site's route, led by the model that began this tool loop."""
        targets, self._diverted = self._table.choose(
            self._site, self._own, self._client.request, self._sketch
        )
        if (pinned := self._gateway.turns.pinned(self._client, self._site, self._possible(targets))) is None:
            return targets
        label = pinned.stage.label
        self._diverted = "tool_loop" if label != targets[0].stage.label else self._diverted
        # The model's config may have changed since.
        pinned = next((target for target in targets if target.stage.label == label), pinned)
        if pinned.stage.conditional and pinned is not targets[0]:
            return targets  # That cascade is no longer the route.
        return [
            pinned,
            *(target for target in targets if target is not pinned and not target.stage.conditional),
        ]

    def _possible(self, targets: list[Target]) -> Iterator[Target]:
        """What another gateway may have begun a loop on, perhaps under earlier routes."""
        table = self._table
        yield from (*targets, *table.routes.get(self._site or "", ()))
        if self._own:
            yield self._own.target
        for name in table.config.models:
            with contextlib.suppress(CallsiteError):
                yield table.target(name)

    async def _answer(self) -> web.StreamResponse:
        try:
            async with self._gateway.in_flight():
                data, writer, completion = await self._run()
                if self._turn and (shared := self._gateway.shared.values):
                    await shared.write(self._turn)
                if history := self._client.wire.history:
                    await history.keep(self._client, writer, completion, self._gateway.replies)
                if self._client.streams:
                    return await self._stream.write(data, last=True)
        except TimeoutError:
            raise HttpError(
                503, "shutting_down", "The gateway shut down before the answer was whole."
            ) from None
        except CallFailed as failure:
            raise http_error(failure) from None
        return web.Response(body=data, content_type="application/json", headers=self._headers())

    async def _run(self) -> tuple[bytes, Writer, Completion]:
        try:
            return await self._execution.run(self._encode)
        except CallFailed as failure:
            own, client = self._own, self._client
            asked = own is not None and self._execution.target is own.target and not self._stream.started
            if not (own and asked and self._table.own.denies(own, client.wire, client.model, failure)):
                raise
        await self._prepare()
        return await self._execution.run(self._encode)

    def _encode(self, attempt: Attempt, completion: Completion) -> tuple[bytes, Writer, Completion]:
        """All that the client has yet to get, and what that was made with."""
        client, target = self._client, self._execution.target
        assert target is not None
        if completion.protocol != client.wire.protocol:  # Some protocols tell how long an answer took.
            completion = replace(completion, reply=replace(completion.reply, latency_s=attempt.latency_s))
        if attempt.relay:
            writer, data = attempt.relay.writer, attempt.relay.ending(completion)
        else:
            writer = client.writer(attempt.model.model_id)
            data = encode_reply(client, writer, completion)
        self._turn = self._gateway.turns.remember(client, self._site, target, completion)
        return data, writer, completion

    async def _send_error(self, error: HttpError) -> web.StreamResponse:
        if not self._stream.started:
            return error_response(self._client.wire, error, self._headers())
        attempt = self._execution.attempt
        writer = attempt.relay.writer if attempt and attempt.relay else self._client.writer("")
        with contextlib.suppress(HungUp, TimeoutError):
            async with asyncio.timeout(_LAST_WRITE_S):
                return await self._stream.write(writer.error_event(error), last=True)
        return self._stream.abort()  # The client is not reading.

    @property
    def _cause(self) -> str | None:
        """Why the route's first model is not the one that answers."""
        passed_over = self._execution.passed_over
        return self._diverted or (passed_over[0][1] if passed_over else None)

    def _headers(self) -> dict[str, str]:
        target, attempt = self._execution.target, self._execution.attempt
        route = self._table.routes.get(self._site or "")
        headers = {
            "X-Callsite-Site": self._site,
            "X-Callsite-Model": target and target.name,
            "X-Callsite-Stage": target.stage.label
            if target and route and route[0].stage.conditional
            else None,
            "X-Callsite-Fallback": self._cause,
            "X-Callsite-Adjusted": attempt and "; ".join(dict.fromkeys(map(str, attempt.adjustments)))[:1000],
            **(attempt.response_headers if attempt else {}),
        }
        return {name: _encoded(text) for name, text in headers.items() if text}

    def _observe(self, status: int, error: HttpError | None) -> None:
        """Hands the metrics and the traffic this call, and each earlier attempt that may have been billed."""
        gateway, execution, final = self._gateway, self._execution, self._execution.attempt
        site = gateway.metrics.site_label(self._site, self._table.sites)
        for target, cause in execution.passed_over:
            gateway.metrics.passed_over(site, target.name, cause)
        if status != HUNG_UP:
            self._table.watch.note(self._site, self._cause, known=self._site in self._table.sites)
        if self._diverted in OFF_ROUTE:
            gateway.metrics.passed_over(site, self._table.route(self._site)[0].name, self._diverted)
        records = [
            self._record(target, attempt, 502, None, superseded=True)
            for target, attempt in execution.attempts
            if attempt.billable and attempt is not final
        ]
        records.append(self._record(execution.target, final, status, error))
        for record in records:
            gateway.metrics.observe(
                site, record, time.perf_counter() - self._started, self._table.config.models
            )
            gateway.traffic.observe(record, self._sketch)
        gateway.audits.observe(self._table, records, execution, self._own, self._diverted, self._protection)

    def _record(
        self,
        target: Target | None,
        attempt: Attempt | None,
        status: int,
        error: HttpError | None,
        *,
        superseded: bool = False,
    ) -> CallRecord:
        if attempt and attempt.completion:
            reply = attempt.completion.reply if status == 200 else attempt.reply
        else:
            outcome = attempt.outcome if attempt else Outcome.UNAVAILABLE
            reply = Reply(outcome=outcome, error=str(error) if error else None)
        return CallRecord(
            time=self._time,
            request=self._client.request,
            reply=self._protection.recorded(reply) if self._protection else reply,
            size=self._client.size,
            site=self._site,
            found_by=self._found_by,
            asked=self._client.model,
            own=self._own.target.name if self._own else None,
            beside=self._own.beside if self._own else None,
            model=target.name if target else None,
            cause=str(error.code) if error else self._cause,
            status=status,
            superseded=superseded,
            cost=attempt.cost if attempt else 0.0,
            response_id=attempt.completion.id if attempt and attempt.completion else None,
        )


def _encoded(text: str) -> str:
    plain = text.isascii() and text.isprintable() and "%" not in text and "\\" not in text
    return text if plain else quote(text, _HEADER_SAFE, errors="replace")
