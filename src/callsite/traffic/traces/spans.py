"""OTLP spans, in the conventions of OpenTelemetry GenAI, OpenInference and Langfuse's SDK."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from yarl import URL

from callsite.core.chat import Json
from callsite.traffic.traces.bodies import as_sent, is_whole, names_a_class, reply_body, request_body
from callsite.traffic.traces.exports import langfuse_call
from callsite.traffic.traces.traced import (
    NOT_A_CALL,
    Skipped,
    TracedCall,
    amount,
    first,
    no_content,
    parsed,
    seconds,
    table,
    usage_of,
)

_HEX_ID = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")
_CHAT = ("chat", "generate_content")
_LABELS = (
    "gen_ai.prompt.name",
    "gen_ai.agent.name",
    "agent.name",
    "langfuse.observation.prompt.name",
    "traceloop.association.properties.langgraph_node",
    "traceloop.entity.path",
)
_GENAI_CONTENT = (
    "In the application, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only, "
    "or TRACELOOP_TRACE_CONTENT=true with Traceloop"
)
_OPENINFERENCE_CONTENT = "In the application, unset the variables OPENINFERENCE_HIDE_*"
_DROP_SETTINGS = {"anthropic"}
"""The providers, as spans name them, whose SDK's instrumentation is known to."""


def spans_of(batch: Json) -> Iterator[Any]:
    for resource in batch["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            name = table(scope.get("scope")).get("name")
            yield from (in_scope(span, name) for span in scope.get("spans", ()))


def in_scope(span: Any, name: Any) -> Any:
    """With the name of the instrumentation that made it."""
    return span | {"scope": name} if isinstance(span, dict) else span


def span_call(span: Json) -> TracedCall:
    fields = _pairs(span.get("attributes", ()))
    failed = table(span.get("status")).get("code") in (2, "STATUS_CODE_ERROR")
    known = {
        "id": f"{_hex(span['traceId'])}/{_hex(span['spanId'])}",
        "tracer": f"{span.get('scope')} {'openinference.span.kind' in fields}",
        "response_id": fields.get("gen_ai.response.id"),
        "time": seconds(span.get("startTimeUnixNano")),
        "host": fields.get("server.address") or URL(fields.get("gen_ai.openai.api_base", "")).host or "",
        "label": first(fields, *_LABELS)
        or (span.get("name") if "langfuse.observation.type" in fields else None),
    }
    if kind := fields.get("openinference.span.kind"):
        if kind == "LLM":
            return _openinference(fields, failed, known)
    elif fields.get("langfuse.observation.type") == "generation" and "langfuse.observation.input" in fields:
        return _langfuse(_under(fields, "langfuse.observation."), failed, known)
    elif first(fields, "gen_ai.operation.name", "llm.request.type") in _CHAT:
        return _genai(fields, failed, known)
    elif fields.get("langfuse.observation.type") == "generation":
        return _langfuse({}, failed, known)
    raise Skipped(NOT_A_CALL)


def _genai(fields: Json, failed: bool, known: Json) -> TracedCall:
    messages = parsed(fields.get("gen_ai.input.messages")) or _listed(fields, "gen_ai.prompt.")
    output = parsed(fields.get("gen_ai.output.messages")) or _listed(fields, "gen_ai.completion.")
    if not messages or not (output or failed):
        raise no_content(_GENAI_CONTENT)
    _check_whole(messages, output)
    if system := parsed(fields.get("gen_ai.system_instructions")):
        messages = [{"role": "system", "parts": system}, *messages]
    asked, counts = _under(fields, "gen_ai.request."), _under(fields, "gen_ai.usage.")
    asked["response_schema"] = asked.get("structured_output_schema")
    if fields.get("gen_ai.output.type") == "json":
        asked["response_mime_type"] = "application/json"
    tools = fields.get("gen_ai.tool.definitions") or _listed(fields, "llm.request.functions.")
    model = first(fields, "gen_ai.request.model", "gen_ai.response.model")
    finish = next(iter(fields.get("gen_ai.response.finish_reasons") or ()), None)
    body = request_body(model, messages, asked, tools)
    provider = first(fields, "gen_ai.provider.name", "gen_ai.system") or ""
    return TracedCall(
        **known,
        body=body,
        answer=None if failed else reply_body([{"role": "assistant", **each} for each in output], finish),
        provider=provider,
        usage=usage_of(
            first(counts, "input_tokens", "prompt_tokens"),
            first(counts, "output_tokens", "completion_tokens"),
            first(counts, "cache_read.input_tokens", "cache_read_input_tokens"),
            first(counts, "cache_creation.input_tokens", "cache_creation_input_tokens"),
            first(counts, "reasoning.output_tokens", "reasoning_tokens"),
        ),
        cost=amount(counts.get("cost")),
        names_answerer=not fields.get("gen_ai.request.model"),
        may_lack_schema="response_mime_type" in asked and not asked["response_schema"],
        may_lack_settings=provider.lower() in _DROP_SETTINGS and _shows_unasked(body, output),
    )


def _shows_unasked(body: Json, output: list[Json]) -> bool:
    """OpenTelemetry's own instrumentation of Anthropic's SDK drops the schema and `thinking`."""
    parts = [part for message in output for part in message.get("parts") or ()]
    thought = any(part.get("type") == "reasoning" for part in parts)
    is_json = any(part.get("type") == "text" and table(part.get("content")) for part in parts)
    return (thought and "thinking" not in body) or (is_json and "response_format" not in body)


def _openinference(fields: Json, failed: bool, known: Json) -> TracedCall:
    body, answer = parsed(fields.get("input.value")), parsed(fields.get("output.value"))
    asked = table(fields.get("llm.invocation_parameters"))
    if whole := is_whole(body, answer):
        body = as_sent(body)
    else:
        messages, output = (
            [_openinference_message(each["message"]) for each in _listed(fields, f"llm.{side}_messages.")]
            for side in ("input", "output")
        )
        masked = any("__REDACTED__" in str(each) for each in (*messages, *output))
        if masked or not messages or not (output or failed):
            raise no_content(_OPENINFERENCE_CONTENT)
        tools = [each["tool"]["json_schema"] for each in _listed(fields, "llm.tools.")]
        model = first(asked, "model", "model_name") or fields.get("llm.model_name")
        body = request_body(model, messages, asked, tools)
        answer = reply_body(
            [{"role": "assistant", **each} for each in output], fields.get("llm.finish_reason")
        )
    details = ("prompt_details.cache_read", "prompt_details.cache_write", "completion_details.reasoning")
    return TracedCall(
        **known,
        body=body,
        answer=None if failed else answer,
        provider=first(fields, "llm.provider", "llm.system") or "",
        usage=usage_of(*(fields.get(f"llm.token_count.{n}") for n in ("prompt", "completion", *details))),
        cost=amount(fields.get("llm.cost.total")),
        names_answerer=not whole and not first(asked, "model", "model_name"),
        may_lack_schema=not whole and names_a_class(asked),
    )


def _openinference_message(message: Json) -> Json:
    made = {**message, "tool_calls": [each["tool_call"] for each in message.get("tool_calls", ())]}
    if "contents" in message:
        made["content"] = [each["message_content"] for each in message["contents"]]
    return made


def _langfuse(fields: Json, failed: bool, known: Json) -> TracedCall:
    row = {
        **fields,
        "model": fields.get("model.name"),
        "model_parameters": fields.get("model.parameters"),
        "metadata": _under(fields, "metadata."),
        "name": known["label"],
        "total_cost": table(fields.get("cost_details")).get("total"),
    }
    row |= {"level": "ERROR"} if failed else {}
    return langfuse_call(row, known["id"], known["time"], f"langfuse {known['tracer']}")


def _check_whole(*values: Any) -> None:
    if any(isinstance(each, str) for each in values):
        raise Skipped(
            "the messages were cut short. In the application, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        )


def _hex(identifier: str) -> str:
    """OTLP's JSON has ids in hex, and protobuf's own has them in base64."""
    return identifier.lower() if _HEX_ID.fullmatch(identifier) else base64.b64decode(identifier).hex()


def _pairs(pairs: Any) -> Json:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _value(value: Json) -> Any:
    for kind, held in value.items():
        if kind == "arrayValue":
            return [_value(each) for each in held.get("values", ())]
        if kind == "kvlistValue":
            return _pairs(held.get("values", ()))
        return int(held) if kind == "intValue" else held
    return None


def _under(fields: Json, prefix: str) -> Json:
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}


def _listed(fields: Json, prefix: str) -> list[Json]:
    """The list that was flattened into attributes such as `PREFIX.0.message.role`."""
    root: Json = {}
    for name, value in _under(fields, prefix).items():
        *path, last = name.split(".")
        if path and path[0].isdecimal():
            node = root
            for step in path:
                node = node.setdefault(step, {})
            node[last] = value
    if root.keys() != set(map(str, range(len(root)))):  # A full span drops its oldest attributes.
        raise Skipped("some messages were dropped. In the application, raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
    return _with_lists(root) or []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}
