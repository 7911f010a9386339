"""A traced call as a `CallRecord`: read by the gateway's own protocols, with its model and its cost."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from yarl import URL

from callsite.config.schema import Config
from callsite.core.candidate import Stage
from callsite.core.chat import Json, Outcome, Reply
from callsite.core.model import Model
from callsite.core.record import UNKNOWN_SERVER, CallRecord
from callsite.models.pricing import Pricing
from callsite.models.upstreams import address_of, is_address
from callsite.routing.servers import bare, makes
from callsite.traffic.traces.traced import Skipped, TracedCall, first, undated
from callsite.wire.base import Wire
from callsite.wire.registry import ANTHROPIC, GEMINI, OLLAMA, OPENAI, RESPONSES, SERVICES

_PROVIDERS = {
    **dict.fromkeys(("google", "google_genai", "gcp.gemini", "gcp.gen_ai"), "gemini"),
    **dict.fromkeys(("azure.ai.openai", "az.ai.openai", "azure_openai"), "azure"),
    "ollama_chat": "ollama",
}
_MOST_MODELS = 1024
_MOST_TOKENS = 10**9
_FAILED = 502
_LONGEST_LABEL = 80
_CONVERSATION = ("messages", "input", "contents")
_NUMBERS = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")


class _Own(NamedTuple):
    name: str
    beside: str | None
    pricing: Pricing | None
    has_own_price: bool = False

    def cost(self, reply: Reply, time: float) -> float | None:
        return (
            self.pricing.cost(reply.usage, None, datetime.fromtimestamp(time, UTC)) if self.pricing else None
        )


class RecordMaker:
    def __init__(self, config: Config) -> None:
        models = [section.build(name) for name, section in config.models.items()]
        self._models = sorted(models, key=lambda model: model.name != config.reference)
        self._upstreams = config.upstreams
        self._own = lru_cache(_MOST_MODELS)(self._find)
        self._named = lru_cache(_MOST_MODELS)(self._find_named)

    def record(self, call: TracedCall, now: float) -> CallRecord:
        """Raises `Skipped`, or one of `MALFORMED`."""
        wire = _wire(call.body, call.answer or {})
        client = wire.receive(call.body, {}, 0)
        if not client.model or not client.model.isprintable():
            raise Skipped("it names no model")
        if not client.request.messages:
            raise ValueError("the request cannot be read")
        _check_settings(call.body, client.request.settings)
        own, time = self._own(call.provider.lower(), call.host, client.model), call.time or now
        if call.answer is None:
            reply, cost = Reply(outcome=Outcome.UNAVAILABLE), call.cost
        else:
            reply = wire.decode(call.answer)
            if wire.filtered(call.answer):
                reply = replace(reply, outcome=Outcome.BLOCKED)
            if usage := reply.usage or call.usage:
                if max(usage.input_tokens, usage.output_tokens) > _MOST_TOKENS:
                    raise ValueError("too many tokens")
                fees = wire.fees(call.body, call.answer | {"usage": call.answer.get("usage") or {}})
                reply = replace(reply, usage=replace(usage, fees=fees))
            cost = own.cost(reply, time)
            if call.cost is not None and (cost is None or not own.has_own_price):
                cost = call.cost
        response = first(call.answer or {}, "id", "responseId") or call.response_id
        return CallRecord(
            time=time,
            request=client.request,
            reply=reply,
            asked=undated(client.model) if call.names_answerer else client.model,
            own=own.name,
            beside=own.beside,
            model=own.name,
            status=_FAILED if call.answer is None else 200,
            cost=cost,
            label=call.label[:_LONGEST_LABEL] if isinstance(call.label, str) else None,
            response_id=response if isinstance(response, str) else None,
        )

    def priced(self, call: CallRecord) -> CallRecord:
        """A gateway's recording holds the usage, and not the cost."""
        if call.status != 200 and call.reply.usage is None:
            return replace(call, cost=0.0)
        if not call.model or (stage := Stage.parse(call.model)).in_process:
            return replace(call, cost=0.0)
        return replace(call, cost=self._named(stage.model, call.beside).cost(call.reply, call.time))

    def _find_named(self, name: str, beside: str | None) -> _Own:
        if (model := next((each for each in self._models if each.name == name), None)) is None:
            if name.partition(":")[0] not in SERVICES:
                return _Own(name, None, None)
            like = next((each.base_url for each in self._models if each.name == beside), None)
            model = Model(name=name, model=name, base_url=beside if is_address(beside) else like)
        return _Own(name, beside, Pricing(model))

    def _find(self, stated: str, host: str, name: str) -> _Own:
        stated = _PROVIDERS.get(stated, stated)
        same = [model for model in self._models if bare(model.model_id) == bare(name)]
        if model := min(same, key=lambda each: each.provider != stated, default=None):
            return _Own(model.name, None, Pricing(model), model.price is not None)
        addressed = (each for each, service in SERVICES.items() if service.default_url)
        maker = next((each for each in addressed if makes(each, name)), None)
        provider = stated if stated in SERVICES else (not stated and maker) or "openai"
        usual = URL(SERVICES[provider].default_url or "").host
        spec = f"{provider}:{name}"
        where = host or ("" if stated in SERVICES else stated)
        if url := address_of(provider, where, self._upstreams):
            return _Own(spec, url, Pricing(Model(name=spec, model=spec, base_url=url)))
        if provider == maker and stated in ("", maker) and host in ("", usual):
            return _Own(spec, None, Pricing(Model(name=spec, model=spec)))
        # The user must say where it is served, or its prompts could go to a provider that never had them.
        address = (str(URL.build(scheme="https", host=host)),) if host else ()
        priced = Pricing(Model(name=spec, model=spec, base_url=address)) if address else None
        return _Own(spec, UNKNOWN_SERVER + where, priced)


def _check_settings(body: Json, settings: Mapping[str, Any]) -> None:
    """Raises ValueError for what no provider would have taken. OTLP's JSON writes NaN as text."""
    json.dumps({name: value for name, value in body.items() if name not in _CONVERSATION}, allow_nan=False)
    for value in (source.get(name) for source in (body, settings) for name in _NUMBERS):
        if not isinstance(value, int | float | None):
            raise ValueError("a setting is not a number")


def _wire(body: Json, answer: Json) -> Wire:
    if "contents" in body:
        return GEMINI
    if "messages" not in body:
        return RESPONSES
    if "choices" in answer:
        return OPENAI
    return (
        OLLAMA if "done" in answer else ANTHROPIC if "stop_reason" in answer or "system" in body else OPENAI
    )
