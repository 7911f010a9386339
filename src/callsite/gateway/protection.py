"""What a pack's site keeps from models and recordings, and the check on replies that no variant guards."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from callsite.core.case import Case
from callsite.core.chat import Reply
from callsite.core.errors import CallsiteError
from callsite.core.redaction import Redaction
from callsite.core.site import Site
from callsite.routing.table import Target
from callsite.wire.base import ClientRequest
from callsite.wire.errors import HttpError


class Protection:
    """For one call."""

    def __init__(self, site: Site, client: ClientRequest, *, routed: bool) -> None:
        self._site, self._given = site, client
        self._backstop = site.backstop if routed else None
        self._redaction = self._redaction_for(hosted=True)
        self.client = _hidden(client, self._redaction)
        """As a hosted model may see it. This is also what is recorded and shadowed."""

    def for_local_models(self) -> ClientRequest:
        return _hidden(self._given, self._redaction_for(hosted=False))

    @property
    def rewrites_reply(self) -> bool:
        return bool(self._backstop or (self._redaction and self._redaction.rewrites_reply))

    def delivered(self, target: Target, reply: Reply) -> Reply:
        """The reply that the client gets, from the one that a stage gave."""
        variant = self._site.variants.get(target.stage.variant or "")
        if self._backstop and not (variant and variant.safeguard):
            case = Case(messages=self.client.request.messages, tools=self.client.request.tools)
            reply = replace(self._site, postprocess=self._backstop).rewritten(reply, case)
        return self._redaction.restored(reply) if self._redaction else reply

    def recorded(self, reply: Reply) -> Reply:
        redaction = self._redaction and self._redaction_for(hosted=True, answer=reply.text)
        return redaction.hidden_reply(reply) if redaction else reply

    def _redaction_for(self, *, hosted: bool, answer: str = "") -> Redaction | None:
        request, redact = self._given.request, self._site.redact
        messages = [*request.messages, *([{"role": "assistant", "content": answer}] if answer else [])]
        try:
            return redact(Case(messages=messages, tools=request.tools), hosted) if redact else None
        except CallsiteError as error:
            raise HttpError(503, "cannot_redact", str(error)) from None


def _hidden(client: ClientRequest, redaction: Redaction | None) -> ClientRequest:
    if redaction is None:
        return client
    rewrite: dict[str, Callable[[Any], Any]] = dict.fromkeys(
        client.wire.conversation_fields, redaction.hidden
    )
    rewrite["tools"] = redaction.offered
    body, original = (
        {name: rewrite[name](value) if value and name in rewrite else value for name, value in each.items()}
        for each in (client.body, client.original or {})
    )
    return client if body == client.body else replace(client, body=body, original=original or None)
