"""Asking models about a call that the client already has its answer to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

from yarl import URL

from callsite.core.chat import Outcome, Reply, Request
from callsite.core.errors import CallFailed
from callsite.core.record import CallRecord
from callsite.models.call import Attempt, Call
from callsite.routing.proxied import Forwarded, ProxiedExecution
from callsite.routing.table import Target
from callsite.traffic.audits.savings import total
from callsite.wire.base import ClientRequest, Upstream

_OUTAGES = ("error", "timeout", "skipped", "budget")


class Copy(NamedTuple):
    reply: Reply
    """A failure is its outcome."""
    cost: float | None
    by: Target | None = None


class Replay:
    """The client's key goes just where it would for a route, and is dropped with this object."""

    def __init__(
        self,
        served: ProxiedExecution,
        spent: Callable[[str, float], None],
        *,
        client: ClientRequest | None = None,
        finish: Callable[[Target, Reply], Reply] | None = None,
    ) -> None:
        """`spent` is told each model's cost. `client` replaces the request, and `finish` rewrites replies."""
        self._client, self._turns, self._site = client or served.client, served.turns, served.kind
        self._spent, self._finish = spent, finish
        forwarded = served.forwarded if self._client is served.client else replace(served.forwarded, raw=None)
        if self._client.streams:
            self._client, forwarded = _unstreamed(self._client, forwarded)
        self._forwarded = replace(
            forwarded,
            headers=_repeatable(forwarded.headers),
            home_headers=_repeatable(forwarded.home_headers),
            patience_s=inf,
        )
        self.cost: float | None = 0.0
        """Of all its calls so far."""

    async def ask(self, targets: Sequence[Target]) -> Copy:
        """Just as a route with these stages would. A stage that is down leaves the call unanswered."""
        execution = ProxiedExecution(
            targets,
            self._client,
            self._turns,
            self._forwarded,
            kind=self._site,
            finish=self._finish,
            optional=True,
        )
        try:
            reply = await execution.reply()
        except CallFailed as failure:
            reply = Reply(outcome=failure.outcome, error=str(failure))
        finally:
            cost = self._count(execution.attempts)
        for target, cause in execution.passed_over:
            if cause in _OUTAGES:
                reply = Reply(outcome=Outcome.UNAVAILABLE, error=f"{target.name} was passed over ({cause}).")
        return Copy(reply, cost, execution.target)

    async def judge(self, target: Target, request: Request) -> Reply:
        call = Call(request=request, kind="judging", optional=True)
        try:
            proxied = self._forwarded.to(target, self._client)
            if proxied.credentials:  # Only a call in the client's protocol can carry its key.
                wire, model = self._client.wire, target.endpoint.model
                body = wire.encode(request, Upstream(model, URL(), official=False))
                client = ClientRequest(wire, body, model.model_id, False, 0)
                call.proxied = replace(
                    proxied, client=client, settings="defaults", as_asked=False, raw=None, url=None
                )
            return (await target.endpoint.call(call)).reply
        except CallFailed as failure:
            return Reply(outcome=failure.outcome, error=str(failure))
        finally:
            self._count([(target, attempt) for attempt in call.attempts])

    def _count(self, attempts: Sequence[tuple[Target, Attempt]]) -> float | None:
        for target, attempt in attempts:
            if attempt.cost:
                self._spent(target.name, attempt.cost)
        self.cost = total(self.cost, cost_of(attempts))
        return total(*(attempt.cost for _, attempt in attempts))


@dataclass(frozen=True, kw_only=True)
class LiveCall:
    record: CallRecord
    cost: float | None
    """Of every stage that was asked."""
    served: Target
    own: Target | None
    """What would have answered it with no route."""
    on_route: bool
    """False if the site's route was not proven for such a call, and so did not get it."""
    replay: Replay


def cost_of(attempts: Sequence[tuple[Target, Attempt]]) -> float | None:
    """A call that broke off counts at the budget's estimate, so that one does not make a sum unknown."""
    return total(*(attempt.cost if attempt.completion else attempt.charged for _, attempt in attempts))


def _unstreamed(client: ClientRequest, forwarded: Forwarded) -> tuple[ClientRequest, Forwarded]:
    """Where the body does not ask for the stream, the path does."""
    whole = partial(client.wire.with_streaming, stream=False)
    body, original = whole(client.body), client.original and whole(client.original)
    url = None if body == client.body else forwarded.url
    return replace(client, body=body, original=original, streams=False), replace(forwarded, raw=None, url=url)


def _repeatable(headers: Mapping[str, str]) -> dict[str, str]:
    """With an idempotency key, a provider would return its first answer again."""
    return {name: value for name, value in headers.items() if "idempotency" not in name}
