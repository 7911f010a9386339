"""The rows of Langfuse's and LangSmith's exports, LiteLLM's logs, and plain logs of requests and replies."""

import json
from typing import Any

from yarl import URL

from callsite.core.chat import Json, Usage
from callsite.traffic.traces.bodies import as_sent, is_whole, names_a_class, reply_body, request_body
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

_LITELLM_CHAT = ("completion", "acompletion", "responses", "aresponses", "anthropic_messages")
_LITELLM_MASKS = ("redacted-by-litellm", "litellm_truncated")


def observation_call(row: Json) -> TracedCall:
    if row["type"].upper() != "GENERATION":
        raise Skipped(NOT_A_CALL)
    identity = f"{first(row, 'trace_id', 'traceId')}/{row['id']}"
    scope = table(table(row.get("metadata")).get("scope")).get("name")
    return langfuse_call(row, identity, seconds(first(row, "start_time", "startTime")), f"langfuse {scope}")


def langfuse_call(row: Json, identity: str, time: float | None, tracer: str) -> TracedCall:
    given, output, failed = parsed(row.get("input")), row.get("output"), row.get("level") == "ERROR"
    if not given or (output in (None, "") and not failed):
        raise no_content("Export Langfuse's input and output fields too, and let its SDK capture them")
    if "@@@langfuseMedia:" in str(given):
        raise Skipped("the prompt holds media that only Langfuse has")
    asked = table(first(row, "model_parameters", "modelParameters"))
    if wanted := table(table(row.get("metadata")).get("response_format")):
        asked = {**asked, "response_format": wanted}
    if isinstance(given, dict):
        asked, system, given = {**given, **asked}, given.get("system"), given["messages"]
        given = [{"role": "system", "content": system}, *given] if system else given
    if isinstance(given, list):  # Its LangChain handler lists the tools among the messages.
        tools = [each["content"] for each in given if _is_tool_definition(each)]
        given = [each for each in given if not _is_tool_definition(each)]
        asked = {"tools": tools, **asked}
    return TracedCall(
        id=identity,
        tracer=tracer,
        time=time,
        body=request_body(first(row, "provided_model_name", "providedModelName", "model"), given, asked),
        answer=None if failed else reply_body(output),
        label=first(row, "prompt_name", "promptName", "name"),
        usage=_langfuse_usage(table(first(row, "usage_details", "usageDetails", "usage"))),
        cost=amount(first(row, "total_cost", "totalCost", "calculatedTotalCost")),
        names_answerer=True,
        may_lack_schema=names_a_class(asked),
    )


def _is_tool_definition(message: Json) -> bool:
    content = message.get("content")
    is_schema = isinstance(content, dict) and ("function" in content or "input_schema" in content)
    return is_schema and message.get("role") == "tool" and "tool_call_id" not in message


def _langfuse_usage(counts: Json) -> Usage | None:
    if "prompt_tokens" in counts:
        return _openai_usage(counts)

    def total(*words: str) -> int:
        """Langfuse counts each token under one name only."""
        named = (value for name, value in counts.items() if any(word in name for word in words))
        return sum(int(value) for value in named if isinstance(value, int | float | str))

    read, written = total("cached", "cache_read"), total("cache_creation")
    return usage_of(total("input"), total("output"), read, written, total("reasoning"))


def _openai_usage(counts: Json) -> Usage | None:
    return usage_of(
        counts.get("prompt_tokens"),
        counts.get("completion_tokens"),
        table(counts.get("prompt_tokens_details")).get("cached_tokens"),
        counts.get("cache_creation_input_tokens"),
        table(counts.get("completion_tokens_details")).get("reasoning_tokens"),
    )


def run_call(row: Json) -> TracedCall:
    """A run of LangSmith's: a wrapped SDK's, or LangChain's own."""
    if row["run_type"] not in ("llm", "chat_model"):
        raise Skipped(NOT_A_CALL)
    inputs, outputs, extra = (table(row.get(name)) for name in ("inputs", "outputs", "extra"))
    about, failed = table(extra.get("metadata")), bool(row.get("error"))
    if not inputs or not (outputs or failed):
        raise no_content("In the application, unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS")
    counts = table(outputs.get("usage_metadata") or about.get("usage_metadata"))
    asked = table(extra.get("invocation_params")) | inputs
    if names_a_class(asked):
        described = table(extra.get("options")).get("ls_structured_output_format")
        asked["response_schema"] = table(described).get("schema")
    ending: Json = {}
    if is_whole(inputs, outputs):
        body, answer = as_sent(inputs), outputs
    else:
        if not (messages := inputs.get("messages")):
            raise Skipped(NOT_A_CALL)
        messages = messages[0] if isinstance(messages[0], list) else messages
        if system := inputs.get("system"):
            messages = [{"role": "system", "content": system}, *messages]
        body = request_body(
            first(asked, "model", "model_name") or about.get("ls_model_name"), messages, asked
        )
        if generations := outputs.get("generations"):
            made = generations[0][0] if isinstance(generations[0], list) else generations[0]
            fields = table(made["message"].get("kwargs"))
            ending = table(made.get("generation_info")) | table(fields.get("response_metadata"))
            answer = reply_body(made["message"], first(ending, "finish_reason", "stop_reason", "done_reason"))
            counts = table(fields.get("usage_metadata")) or counts
        elif failed or "choices" in outputs or "role" in outputs:
            answer = reply_body(outputs)
        else:
            raise Skipped("the run's outputs are not a model's reply")
    cached = table(counts.get("input_token_details"))
    return TracedCall(
        id=row["id"],
        tracer="langchain" if outputs.get("generations") else "langsmith",
        response_id=ending.get("id"),
        time=seconds(row.get("start_time")),
        body=body,
        answer=None if failed else answer,
        provider=about.get("ls_provider") or "",
        label=about.get("langgraph_node") or row.get("name"),
        usage=usage_of(
            counts.get("input_tokens") or row.get("prompt_tokens"),
            counts.get("output_tokens") or row.get("completion_tokens"),
            cached.get("cache_read"),
            cached.get("cache_creation"),
            table(counts.get("output_token_details")).get("reasoning"),
        ),
        cost=amount(row.get("total_cost")),
        may_lack_schema=names_a_class(asked) and not asked["response_schema"],
    )


def litellm_call(row: Json) -> TracedCall:
    if row["call_type"] not in _LITELLM_CHAT:
        raise Skipped(NOT_A_CALL)
    if str(row.get("cache_hit")).lower() == "true":
        raise Skipped("answered from LiteLLM's cache, with no call to a model")
    messages, answer = parsed(row.get("messages")), parsed(row.get("response"))
    failed = row.get("status") == "failure"
    if not messages or not (answer or failed) or any(m in f"{messages}{answer}" for m in _LITELLM_MASKS):
        raise no_content("In LiteLLM, unset turn_off_message_logging, and log whole payloads with a callback")
    provider, asked = row.get("custom_llm_provider") or "", table(row.get("model_parameters"))
    model = row["model"].removeprefix(f"{provider}/")
    if isinstance(answer, dict) and "output" in answer:
        body = as_sent({**asked, "model": model, "input": messages})
    else:
        system = [{"role": "system", "content": asked["system"]}] if asked.get("system") else []
        body = request_body(model, [*system, *messages] if system else messages, asked)
        answer = reply_body(answer)
    return TracedCall(
        id=f"{first(row, 'id', 'request_id')}/{row.get('startTime')}",
        tracer="litellm",
        time=seconds(row.get("startTime")),
        body=body,
        answer=None if failed else answer,
        provider=provider,
        host=URL(row.get("api_base") or "").host or "",
        usage=_openai_usage(row),
        cost=amount(first(row, "response_cost", "spend")),
    )


def plain_call(row: Json, number: int) -> TracedCall:
    """`number` is the row's place in its file, which tells apart equal calls that have no time."""
    request, reply = table(row.get("request")) or row, first(row, "response", "reply")
    request = {"model": row.get("model"), **request}
    if reply is None and not row.get("error"):
        raise no_content('Log both "request" and "response"')
    answer: Any = parsed(reply)
    failed = bool(row.get("error") or (isinstance(reply, dict) and reply.get("error")))
    if is_whole(request, answer) and "request" in row:
        body = as_sent(request)
    elif "messages" in request:
        body, answer = request_body(request["model"], request["messages"], request), reply_body(reply)
    else:
        raise Skipped(NOT_A_CALL if request["model"] else 'the request has no "model"')
    time = seconds(first(row, "time", "timestamp") or first(answer, "created", "created_at"))
    return TracedCall(
        id=json.dumps([row, None if time else number], sort_keys=True),
        tracer="log",
        time=time,
        body=body,
        answer=None if failed else answer,
        provider=row.get("provider") or "",
        label=row.get("name"),
        usage=_openai_usage(table(row.get("usage"))),
        cost=amount(row.get("cost")),
    )
