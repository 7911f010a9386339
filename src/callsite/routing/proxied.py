"""Executing a candidate for an HTTP client's request."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from yarl import URL

from callsite.core.chat import Reply
from callsite.models.call import Call, Credentials, Proxied, ResponseStream
from callsite.routing.execution import Execution
from callsite.routing.table import Target
from callsite.routing.turns import TurnMemory
from callsite.wire.base import ClientRequest


@dataclass(kw_only=True, slots=True)
class Forwarded:
    """What may go upstream of a client's HTTP request, besides its body."""

    via: str
    headers: Mapping[str, str] = field(default_factory=dict)
    """For any server of the client's protocol."""
    credentials: Credentials | None = None
    home: Hashable = None
    """The server that the client meant its call for, where that is known."""
    home_headers: Mapping[str, str] = field(default_factory=dict)
    lends: bool = True
    """With no `home`, whether a reference that has no key of its own may have the client's."""
    raw: bytes | None = None
    url: URL | None = None
    patience_s: float = inf

    def to(self, target: Target, client: ClientRequest) -> Proxied:
        at_home = target.endpoint.server == self.home
        lent = self.lends and self.home is None and target.is_reference
        lent = lent and not target.endpoint.model.api_key_env
        return Proxied(
            client=client,
            is_reference=target.is_reference or target.as_asked,
            is_variant=target.adapter is not None,
            settings=target.settings,
            headers=self.home_headers if at_home else self.headers,
            credentials=self.credentials if at_home or lent else None,
            at_home=at_home,
            as_asked=target.as_asked,
            raw=self.raw,
            url=self.url,
            via=self.via,
            patience_s=self.patience_s,
        )


class ProxiedExecution(Execution):
    def __init__(
        self,
        targets: Sequence[Target],
        client: ClientRequest,
        turns: TurnMemory,
        forwarded: Forwarded,
        *,
        kind: str | None = None,
        stream: ResponseStream | None = None,
        finish: Callable[[Target, Reply], Reply] | None = None,
        optional: bool = False,
    ) -> None:
        """`finish` rewrites each reply last of all, so that none is relayed as it arrives."""
        super().__init__(targets)
        self.client, self.turns, self.forwarded, self._optional = client, turns, forwarded, optional
        self.kind, self._stream, self._finish = kind, None if finish else stream, finish

    def call_for(self, target: Target) -> Call:
        proxied = self.forwarded.to(target, self.client)
        request, proxied.foreign = self.turns.history(self.client, target)
        proxied.stream = None if target.adapter and target.adapter.rewrites_answer else self._stream
        if target.held:
            proxied.stream = None
        if target.adapter:
            self.client.check_readable()
            request = target.adapter.request(request)
        return Call(request=request, kind=self.kind, proxied=proxied, optional=self._optional)

    def rewritten(self, target: Target, reply: Reply) -> Reply:
        reply = target.adapter.reply(self.client.request, reply) if target.adapter else reply
        return self._finish(target, reply) if self._finish else reply
