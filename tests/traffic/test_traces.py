"""`callsite import` of traces, and the gateway's OTLP endpoint."""

import asyncio
import csv
import gzip
import json
import shutil
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from typer.testing import CliRunner

from callsite.cli.main import build
from callsite.config.load import load_config
from callsite.core.chat import Outcome, ToolCall, Usage
from callsite.core.errors import CallsiteError
from callsite.store import traffic as store
from callsite.store.database import StoreError
from callsite.traffic.ledger import Ledger
from callsite.traffic.recorded import recorded_calls
from tests.gateway.served import served_from
from tests.support.manual import example
from tests.support.mock import chat
from tests.support.traffic import listed, run, send, serving, tracking, write_config

SHARED = Path(__file__).resolve().parents[3] / "shared" / "traces"
MODEL, WHEN, ISO = "gpt-4o-mini", 1767225600, "2026-01-01T00:00:00"
COST = (60 * 0.15 + 40 * 0.075 + 7 * 0.6) / 1e6
SYSTEM, ASKED = "Find the customer's parcel.", "Où est mon colis ?"
FUNCTION = {"name": "track", "description": "Finds a parcel.", "parameters": {"type": "object"}}
TOOLS = [{"type": "function", "function": FUNCTION}]


def called(name):
    return {"id": name, "type": "function", "function": {"name": "track", "arguments": '{"order": 7}'}}


MESSAGES = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "tool_calls": [called("a")]},
    {"role": "tool", "tool_call_id": "a", "content": "busy"},
]
SETTINGS = {"temperature": 0.5, "max_tokens": 64}
REQUEST = {"model": MODEL, "messages": MESSAGES, "tools": TOOLS, **SETTINGS}
SAID = {"role": "assistant", "content": "Again.", "tool_calls": [called("b")]}
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 40}}
RESPONSE = {"created": WHEN, "choices": [{"message": SAID, "finish_reason": "tool_calls"}], "usage": USAGE}


def span(attributes, number=1, **more):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue"}
    pairs = [{"key": key, "value": {kinds[type(value)]: value}} for key, value in attributes.items()]
    ids = {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "startTimeUnixNano": f"{WHEN + number - 1}000000000",
    }
    return {**ids, "attributes": pairs, **more}


def batch(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def text(content):
    return {"type": "text", "content": content}


def genai(messages=None, output=None):
    call = {"type": "tool_call", "name": "track", "arguments": {"order": 7}}
    turns = [
        {"role": "user", "parts": [text(ASKED)]},
        {"role": "assistant", "parts": [{**call, "id": "a"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "busy"}]},
    ]
    said = {"role": "assistant", "parts": [text("Again."), {**call, "id": "b"}], "finish_reason": "tool_call"}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": MODEL,
        **{f"gen_ai.request.{name}": value for name, value in SETTINGS.items()},
        "gen_ai.system_instructions": json.dumps([text(SYSTEM)]),
        "gen_ai.input.messages": json.dumps(messages or turns),
        "gen_ai.output.messages": json.dumps([output or said]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **FUNCTION}]),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 40,
    }


def question(number):
    asked = [{"role": "user", "parts": [text(f"Order {number} of {'abcdefg'[number % 7] * (number + 2)}")]}]
    return genai(asked, {"role": "assistant", "parts": [text(("late", "lost")[number % 2])]})


def flattened(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, each in pairs for k, v in flattened(f"{prefix}.{key}", each).items()}


def openinference(messages=MESSAGES):
    def wrapped(message):
        return {
            "message": message | {"tool_calls": [{"tool_call": c} for c in message.get("tool_calls", ())]}
        }

    llm = {
        "input_messages": list(map(wrapped, messages)),
        "output_messages": [wrapped(SAID)],
        "tools": [{"tool": {"json_schema": json.dumps(TOOLS[0])}}],
        "invocation_parameters": json.dumps({"model": MODEL, "_type": "openai-chat", **SETTINGS}),
        "token_count": {"prompt": 100, "completion": 7, "prompt_details": {"cache_read": 40}},
    }
    return {"openinference.span.kind": "LLM", **flattened("llm", llm)}


def serialised(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


def langchain_run():
    call = {"name": "track", "args": {"order": 7}, "type": "tool_call"}
    counts = {"input_tokens": 100, "output_tokens": 7, "input_token_details": {"cache_read": 40}}
    said = serialised("AIMessage", content="Again.", tool_calls=[{**call, "id": "b"}], usage_metadata=counts)
    messages = [
        serialised("SystemMessage", content=SYSTEM),
        serialised("HumanMessage", content=ASKED),
        serialised("AIMessage", content="", tool_calls=[{**call, "id": "a"}]),
        serialised("ToolMessage", content="busy", tool_call_id="a"),
    ]
    return {
        **RUN,
        "inputs": {"messages": [messages]},
        "outputs": {"generations": [[{"text": "Again.", "message": said}]]},
        "extra": {"invocation_params": {"model": MODEL, "tools": TOOLS, "stop": None, **SETTINGS}},
    }


RUN = {"id": "r", "run_type": "llm", "start_time": ISO, "inputs": REQUEST, "outputs": RESPONSE}
OBSERVATION = {
    "id": "o",
    "trace_id": "t",
    "type": "GENERATION",
    "start_time": "2026-01-01 00:00:00.000000",
    "input": json.dumps({"messages": MESSAGES, "tools": TOOLS}),
    "output": json.dumps(SAID),
    "provided_model_name": MODEL,
    "model_parameters": json.dumps({"temperature": "0.5", "max_tokens": 64, "top_p": 1}),
    "usage_details": json.dumps({"input": 60, "input_cached_tokens": 40, "output": 7, "total": 107}),
    "total_cost": "",
}
LITELLM = {
    "id": "l",
    "call_type": "acompletion",
    "startTime": float(WHEN),
    "model": f"openai/{MODEL}",
    "custom_llm_provider": "openai",
    "api_base": "https://api.openai.com/v1",
    "messages": MESSAGES,
    "model_parameters": {"tools": TOOLS, "max_retries": 2, **SETTINGS},
    "response": RESPONSE,
    "response_cost": 0,
}
WHOLE = {
    "input.value": json.dumps(REQUEST | {"extra_headers": {"a": "b"}}),
    "output.value": json.dumps(RESPONSE),
}
CAMEL = {"trace_id": "traceId", "start_time": "startTime", "provided_model_name": "model"}
FORMATS = {
    "genai": batch(span(genai())),
    "openinference": batch(span(openinference())),
    "openinference-bodies": batch(span({"openinference.span.kind": "LLM", **WHOLE})),
    "langfuse-export": OBSERVATION,
    "langfuse-api": {"data": [{CAMEL.get(k, k): v for k, v in OBSERVATION.items()}], "meta": {}},
    "langsmith": RUN,
    "langchain": langchain_run(),
    "litellm": LITELLM,
    "plain": {"request": REQUEST, "response": RESPONSE},
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(path):
    return CliRunner().invoke(build(), ["import", str(path)], catch_exceptions=False).output


def import_rows(*rows):
    Path("t.jsonl").write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return imported("t.jsonl")


def check_the_call(folder):
    (call,) = recorded_calls(folder)
    request, reply = call.request, call.reply
    assert (call.time, call.asked, call.own, call.beside) == (WHEN, MODEL, f"openai:{MODEL}", None)
    assert (request.messages, request.tools) == (MESSAGES, TOOLS)
    assert (request.max_tokens, request.settings) == (64, {"temperature": 0.5})
    assert reply.text == "Again."
    assert reply.tool_calls == [ToolCall(name="track", arguments='{"order": 7}', id="b")]
    assert reply.usage == Usage(input_tokens=100, output_tokens=7, cache_read_tokens=40)
    assert total(folder).cost == pytest.approx(COST)


def total(folder):
    whole = store.Tally()
    with closing(store.open_traffic_store(folder, create=False)) as database, database.transaction() as sql:
        for *_, tally in store.read_counts(sql):
            whole.add(tally)
    return whole


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_call_once(tmp_path, name):
    assert "Imported 1 call." in import_rows(FORMATS[name])
    assert "Imported 0 calls, and passed over 1" in imported("t.jsonl")
    check_the_call(tmp_path)


@pytest.mark.parametrize("name", ["genai", "langfuse-api", "langsmith"])
@pytest.mark.parametrize(
    "save",
    [
        lambda row: gzip.compress(json.dumps(row).encode()),
        lambda row: json.dumps(row, indent=2, ensure_ascii=False).encode("utf-16"),
        lambda row: json.dumps([row], ensure_ascii=False).encode("utf-8-sig"),
    ],
)
def test_files_may_be_gzipped_indented_or_lists(tmp_path, name, save):
    (tmp_path / "traces" / "day").mkdir(parents=True)
    (tmp_path / "traces" / "day" / "t.json").write_bytes(save(FORMATS[name]))
    imported("traces")
    check_the_call(tmp_path)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_langfuse_csv(tmp_path, delimiter):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([OBSERVATION, OBSERVATION.values()])
    imported("t.csv")
    check_the_call(tmp_path)


@pytest.mark.parametrize("name", ["otel", "traceloop", "openinference", "langfuse", "langsmith"])
def test_what_real_instrumentations_wrote(tmp_path, name):
    if not SHARED.is_dir():
        pytest.skip("no samples in ../shared/traces")
    said = imported(SHARED / f"{name}.json")
    (call,) = recorded_calls(tmp_path)
    assert [each["role"] for each in call.request.messages] == ["system", "user", "assistant", "tool"]
    assert call.request.messages[2]["tool_calls"][0]["function"]["arguments"] == '{"on": true}'
    assert call.request.tools[0]["function"]["parameters"] == {"type": "object"}
    assert call.asked == ("big-2026" if name == "langfuse" else "big")
    assert (call.request.max_tokens, call.request.settings["temperature"]) == (50, 0)
    assert call.request.json_schema == (None if name == "otel" else {"type": "object"})
    assert ("do not keep a schema" in said) == (name == "otel")
    assert call.reply.tool_calls == [ToolCall(name="switch", arguments='{"on": true}', id="c2")]
    assert call.reply.usage == Usage(input_tokens=20, output_tokens=5, cache_read_tokens=8)


def test_other_providers_bodies_keep_their_protocol(tmp_path):
    turn = {"role": "user", "content": ASKED}
    counts = {"input_tokens": 9, "output_tokens": 2}
    claude = {"model": "claude-haiku-4-5", "system": SYSTEM, "messages": [turn], "max_tokens": 9}
    claude_said = {
        "content": [{"type": "text", "text": "late"}],
        "stop_reason": "max_tokens",
        "usage": counts,
    }
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "late"}]}
    gemini = {"model": "gemini-2.5-flash", "contents": [{"role": "user", "parts": [{"text": ASKED}]}]}
    gemini_said = {
        "candidates": [{"content": {"parts": [{"text": "late"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2},
    }
    import_rows(
        {"request": claude, "response": claude_said},
        {"request": {"model": MODEL, "input": ASKED}, "response": {"output": [item], "usage": counts}},
        {"request": gemini, "response": gemini_said},
    )
    calls = {call.request.origin.protocol: call for call in recorded_calls(tmp_path)}
    assert {name: (call.own, call.reply.text) for name, call in calls.items()} == {
        "anthropic": ("anthropic:claude-haiku-4-5", "late"),
        "responses": (f"openai:{MODEL}", "late"),
        "gemini": ("gemini:gemini-2.5-flash", "late"),
    }
    assert calls["anthropic"].reply.outcome is Outcome.CUT_OFF
    assert (total(tmp_path).input_tokens, total(tmp_path).unpriced) == (27, 0)


def test_a_schema_that_langchain_logs_as_a_class_is_found_or_said_to_be_missing(tmp_path):
    asked, schema = {"model": MODEL, "response_format": "<class 'shop.Label'>"}, {"type": "object"}
    extra = {"invocation_params": asked, "options": {"ls_structured_output_format": {"schema": schema}}}
    traced = span(openinference() | {"llm.invocation_parameters": json.dumps(asked)}, 100)
    assert "1 asked for JSON" in import_rows(langchain_run() | {"extra": extra}, batch(traced))
    requests = [(call.request.json_schema, call.request.settings) for call in recorded_calls(tmp_path)]
    assert requests == [(None, {"json": True}), (schema, {})]


def test_an_answer_in_json_stays_the_answer(tmp_path):
    answers = ['{"role": "manager", "content": "x"}', '[{"type": "late"}]', "[]"]
    import_rows(*({**OBSERVATION, "id": each, "output": each} for each in answers))
    assert sorted(call.reply.text for call in recorded_calls(tmp_path)) == sorted(answers)


def test_long_conversations_keep_their_order(tmp_path):
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"turn {n}"} for n in range(13)]
    import_rows(batch(span(dict(sorted(openinference(turns).items())))))
    assert next(recorded_calls(tmp_path)).request.messages == turns


def test_every_row_is_accounted_for(tmp_path):
    bare = {key: value for key, value in genai().items() if "messages" not in key}
    beheaded = {key: value for key, value in openinference().items() if "input_messages.0" not in key}
    spans = [
        span(genai()),
        span({"http.method": "GET"}, 2),
        span(bare, 3),
        span(genai(), 4, status={"code": 2}),
        span(genai() | {"gen_ai.input.messages": '[{"role": "us'}, 5),
        span(beheaded, 6),
    ]
    rows = [{**LITELLM, "cache_hit": True}, {**RUN, "start_time": "soon"}, {"a": 1}]
    said = import_rows("{broken", batch(*spans), *rows)
    assert "Imported 2 calls.\n  1 had failed." in said
    assert said.count("Left out 1:") == 8
    assert "not valid JSON. First at t.jsonl, line 1." in said
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only" in said
    assert (total(tmp_path).calls, total(tmp_path).failed) == (2, 1)


def test_traces_without_content_are_an_error_that_leaves_nothing(tmp_path):
    with pytest.raises(CallsiteError, match="LANGSMITH_HIDE_INPUTS"):
        import_rows({**RUN, "inputs": {}})
    assert [each.name for each in tmp_path.iterdir()] == ["t.jsonl"]


def test_a_file_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path):
    Path("t.json").write_text(json.dumps([RUN, RUN])[:-50])
    assert "cut short" in imported("t.json")
    check_the_call(tmp_path)


def test_a_failed_import_can_be_repeated(tmp_path, monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "add_counts", full)
        with pytest.raises(StoreError):
            import_rows(RUN)
    imported("t.jsonl")
    check_the_call(tmp_path)


def test_a_spreadsheets_serial_date_is_not_read_as_1970():
    assert "1 have no time" in import_rows({**OBSERVATION, "start_time": "46035.39"})


def test_equal_calls_with_no_time_are_each_counted(tmp_path):
    row = {"model": MODEL, "messages": MESSAGES, "reply": "late"}
    assert "2 have no time" in import_rows(row, row)
    assert "Imported 1 call, and passed over 2" in import_rows(row, row, row)


def test_the_manuals_commands_make_sites_and_cases_with_no_config(tmp_path, serve):
    on_loopback = {".jsonl": f".jsonl --upstream openai={serve().url}", "optimize": "optimize --dry-run"}
    Path("traces.jsonl").write_text(json.dumps(batch(*(span(question(n), n) for n in range(1, 41)))))
    for line in example("traces.md", "callsite import", on_loopback).splitlines():
        done = CliRunner().invoke(build(), line.split()[1:], catch_exceptions=False)
    assert [site["calls"] for site in listed(tmp_path).values()] == [40]
    assert "That is 40 calls" in done.output
    config = load_config(tmp_path / "callsite.toml")
    (site,) = config.sites.values()
    assert config.models[site.reference].model == f"openai:{MODEL}"


def test_a_model_on_another_server_is_never_taken_for_the_providers_own(tmp_path):
    elsewhere = {"gen_ai.request.model": "big", "server.address": "llm.internal"}
    import_rows(batch(*(span(question(number) | elsewhere, number) for number in range(1, 9))))
    assert "Add that to the config" in run(tmp_path, "cases", "from-traffic").output
    assert not load_config(tmp_path / "callsite.toml").models
    write_config(tmp_path)
    run(tmp_path, "cases", "from-traffic")
    assert [site.reference for site in load_config(tmp_path / "callsite.toml").sites.values()] == ["big"]


def complaint(number):
    return [MESSAGES[0], {"role": "user", "content": f"Order of {'abcdefg'[number % 7] * (number + 2)}"}]


async def planned_from(folder, server, rows):
    """A project whose one site is routed to `small`."""
    small = f'[models.small]\nmodel = "openai:small"\nbase_url = "{server.url}"\nprice = {{ per_hour = 0 }}\n'
    (folder / "callsite.toml").write_text(f'[upstreams]\nopenai = "{server.url}"\n{small}')
    import_rows(*rows)
    run(folder, "sites", "name", *listed(folder), "parcels")
    run(folder, "cases", "from-traffic")
    await asyncio.to_thread(run, folder, "run")
    run(folder, "plan", "--pin", "parcels=small")


@pytest.mark.parametrize(("source", "undated_goes_to"), [("langfuse", "small"), ("plain", "openai:gpt-4o")])
async def test_a_route_takes_the_undated_name_only_where_the_trace_may_have_added_the_date(
    tmp_path, serve, source, undated_goes_to
):
    dated = "gpt-4o-2024-08-06"
    said = {"output": "late", "provided_model_name": dated, "model_parameters": {}}
    rows = {
        "langfuse": [OBSERVATION | said | {"id": n, "input": complaint(n)} for n in range(8)],
        "plain": [{"model": dated, "messages": complaint(n), "reply": "late"} for n in range(8)],
    }
    await planned_from(tmp_path, serve(lambda call: chat("late")), rows[source])
    async with served_from(tmp_path) as served:
        got = [await served.ask(model=name, messages=complaint(3)) for name in (dated, "gpt-4o", MODEL)]
    assert [each.model for each in got] == ["small", undated_goes_to, f"openai:{MODEL}"]


async def test_no_route_takes_a_call_with_a_setting_that_its_traces_dropped(tmp_path, serve):
    rows = [{"model": MODEL, "messages": complaint(n), "reply": "late"} for n in range(8)]
    await planned_from(tmp_path, serve(lambda call: chat("late")), rows)
    schema = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}
    settings = [{}, {"reasoning_effort": "high"}, {"reasoning_effort": "none"}, {"response_format": schema}]
    async with served_from(tmp_path) as served:
        got = [await served.ask(model=MODEL, messages=complaint(3), **each) for each in settings]
    assert [each.model for each in got] == ["small", MODEL, MODEL, MODEL]


async def test_a_route_proven_in_plain_json_mode_takes_no_call_with_a_schema(tmp_path, serve):
    def traced(number):
        asked = [{"role": "user", "parts": [text(complaint(number)[1]["content"])]}]
        fields = genai(asked, {"role": "assistant", "parts": [text('{"late": true}')]})
        return span(fields | {"gen_ai.output.type": "json", "gen_ai.tool.definitions": "[]"}, number)

    await planned_from(
        tmp_path, serve(lambda call: chat('{"late": true}')), [batch(*map(traced, range(1, 9)))]
    )
    schema = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}
    async with served_from(tmp_path) as served:
        got = [
            await served.ask(model=MODEL, messages=complaint(3), max_tokens=64, response_format=each)
            for each in ({"type": "json_object"}, schema)
        ]
    assert [each.model for each in got] == ["small", MODEL]


def test_replies_that_show_a_dropped_setting_are_counted():
    replies = [[{"type": "reasoning", "content": "Hm."}, text("late")], [text('{"a": 1}')], [text("late")]]
    claude = {"gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-haiku-4-5"}
    spans = (span(genai(output={"parts": parts}) | claude, n) for n, parts in enumerate(replies, 1))
    assert "2 were answered with thinking or in JSON" in import_rows(batch(*spans))


def test_the_configs_price_wins_and_then_the_traces(tmp_path):
    write_config(tmp_path)
    big = {**LITELLM, "model": "big", "response_cost": 4}
    uncached = {**RESPONSE, "usage": {"prompt_tokens": 100, "completion_tokens": 7}}
    import_rows({**LITELLM, "response_cost": 2}, {**big, "id": "m", "response": uncached})
    assert total(tmp_path).cost == pytest.approx(2 + 107 * 10 / 1e6)
    import_rows({**big, "id": "n"})  # The config has no rate for its cached tokens.
    assert total(tmp_path).cost == pytest.approx(6 + 107 * 10 / 1e6)


async def test_imported_calls_do_not_count_against_the_daily_budget(tmp_path):
    import_rows({**LITELLM, "startTime": time.time(), "response_cost": 5})
    async with tracking(tmp_path) as traffic:
        send(traffic, MESSAGES, cost=0.25)
    with closing(Ledger(tmp_path, None)) as ledger:
        assert ledger.spent_on(time.strftime("%Y-%m-%d")) == pytest.approx(0.25)


def post(url, data, kind="application/json"):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": kind})) as answer:
            return answer.status, json.load(answer)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, json.load(error)


def test_the_gateway_takes_otlp_in_an_empty_folder(tmp_path):
    with serving(tmp_path, "--record") as base:
        url, provider = f"{base}/traces", TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, compression=Compression.Gzip)))
        tracer = provider.get_tracer("parcels")
        with tracer.start_as_current_span("request"):
            sent = tracer.start_span("chat", attributes=genai(), start_time=WHEN * 10**9)
            sent.end()
        provider.shutdown()
        check_the_call(tmp_path)

        ids = sent.get_span_context()
        again = span(genai(), ids.span_id % 1000) | {
            "traceId": f"{ids.trace_id:032x}",
            "spanId": f"{ids.span_id:016x}",
        }
        assert post(url, json.dumps(batch(again)).encode()) == (200, {})
        check_the_call(tmp_path)

        mixed = batch(span(question(2), 2), span({"gen_ai.operation.name": "chat"}, 3))
        status, answer = post(url, json.dumps(mixed).encode())
        assert (status, answer["partialSuccess"]["rejectedSpans"]) == (200, "1")
        assert "CAPTURE_MESSAGE_CONTENT" in answer["partialSuccess"]["errorMessage"]
        assert post(url, b"[1]")[0] == post(url, b"\xff", "application/x-protobuf")[0] == 400
        assert post(url, b"{}", "text/plain")[0] == 415
    assert total(tmp_path).calls == 2


def test_without_record_the_gateway_only_counts_spans(tmp_path):
    write_config(tmp_path)
    with serving(tmp_path) as base:
        assert post(f"{base}/traces", json.dumps(FORMATS["genai"]).encode()) == (200, {})
    assert (total(tmp_path).calls, list(recorded_calls(tmp_path))) == (1, [])


async def test_another_machines_recordings_join_these_once(tmp_path):
    (other := tmp_path / "other").mkdir()
    system = {"role": "system", "content": "Sort each parcel complaint into late, lost or broken."}
    for folder, words in ((tmp_path, ["late", "lost", "torn"]), (other, ["wet", "open", "gone", "late"])):
        async with tracking(folder) as traffic:
            for word in words:
                send(traffic, [system, {"role": "user", "content": f"My parcel is {word}"}], cost=0.0011)
            send(traffic, [{"role": "user", "content": "hello"}], site="chat", cost=0.0011)
    copy = shutil.copy(other / ".callsite/traffic.db", tmp_path / "other.db")
    assert "Imported 5 calls." in run(tmp_path, "import", copy).stdout
    assert "passed over 5" in run(tmp_path, "import", copy).stdout
    assert sorted(site["recorded"] for site in listed(tmp_path).values()) == [2, 7]
    assert total(tmp_path).cost == pytest.approx(9 * 0.0011)
    with pytest.raises(CallsiteError, match="own store"):
        run(tmp_path, "import", tmp_path / ".callsite/traffic.db")
    copy.write_bytes(copy.read_bytes()[:5000])
    with pytest.raises(CallsiteError, match=r"not a whole traffic\.db"):
        run(tmp_path, "import", copy)
