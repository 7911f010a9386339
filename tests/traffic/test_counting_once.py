"""A call that several sources report counts once, and a true repeat counts again."""

import asyncio
import json
import shutil
import time
from contextlib import closing
from itertools import permutations
from pathlib import Path

import pytest

from callsite.traffic.ledger import Ledger
from callsite.traffic.recorded import recorded_calls
from tests.gateway.served import served_from, write_routes
from tests.support.mock import chat
from tests.support.traffic import listed, run, send, tracking, write_config
from tests.traffic.test_traces import (
    COST,
    FORMATS,
    MESSAGES,
    REQUEST,
    RESPONSE,
    SHARED,
    WHEN,
    batch,
    check_the_call,
    complaint,
    genai,
    import_rows,
    imported,
    in_an_empty_folder,  # noqa: F401
    langchain_run,
    openinference,
    span,
    text,
    total,
)

SOURCES = ["genai", "openinference", "langfuse-export", "langsmith", "langchain", "litellm", "plain"]
BIG, SMALL = 110 * 10 / 1e6, 110 * 1 / 1e6


def traced_by(**spans):
    """One batch, with each instrumentation's spans."""
    scopes = [{"scope": {"name": name}, "spans": each} for name, each in spans.items()]
    return {"resourceSpans": [{"scopeSpans": scopes}]}


def at(seconds, attributes, number):
    return span(attributes, number, startTimeUnixNano=str(int(seconds * 1e9)))


def response_id(number):
    return f"chatcmpl-{number:029}"


@pytest.mark.parametrize("order", [SOURCES, SOURCES[::-1]])
@pytest.mark.parametrize("apart", [True, False])
def test_every_format_may_report_the_same_call(tmp_path, order, apart):
    own_ids = {
        "openinference": batch(at(WHEN, openinference(), 2)),
        "langchain": langchain_run() | {"id": "s"},
    }
    rows = [(FORMATS | own_ids)[name] for name in order]
    said = [import_rows(row) for row in rows] if apart else [import_rows(*rows)]
    assert f"{1 if apart else 6} more had come through the gateway or another trace" in said[-1]
    assert total(tmp_path).calls == 1
    check_the_call(tmp_path)


def test_real_instrumentations_agree_on_a_calls_content(tmp_path):
    if not SHARED.is_dir():
        pytest.skip("no samples in ../shared/traces")
    for name in ("otel", "traceloop", "openinference", "langfuse"):
        sample = json.loads((SHARED / f"{name}.json").read_text())
        for each in sample["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            each["startTimeUnixNano"] = f"{WHEN}000000000"
        import_rows(sample)
    (call,) = recorded_calls(tmp_path)
    assert (total(tmp_path).calls, call.request.json_schema) == (1, {"type": "object"})


@pytest.mark.parametrize("indent", [None, 2])
def test_repeats_of_one_prompt_each_count_under_two_instrumentations(tmp_path, indent):
    outer, inner = (
        [at(WHEN + n + lag, genai(), first + n) for n in range(5)] for first, lag in ((1, 0), (11, 0.7))
    )
    Path("t.json").write_text(json.dumps(traced_by(framework=outer, sdk=inner), indent=indent))
    assert "Imported 5 calls.\n  5 more" in imported("t.json")
    assert "Imported 1 call.\n" in import_rows(traced_by(sdk=[at(WHEN, genai(), 21)]))
    assert "Imported 1 call.\n" in import_rows(traced_by(third=[at(WHEN + 90, genai(), 22)]))
    assert (total(tmp_path).calls, len(list(recorded_calls(tmp_path)))) == (7, 7)
    assert total(tmp_path).cost == pytest.approx(7 * COST)


@pytest.mark.parametrize(
    ("ids", "tracers", "later_s", "calls"),
    [
        ((response_id(1), response_id(1)), "ab", 3600, 1),
        ((response_id(1), response_id(1)), "aa", 0, 1),
        ((response_id(1), response_id(2)), "ab", 0, 2),
        ((response_id(1), f"lc_run--{'0' * 32}"), "ab", 0, 1),
        (("chatcmpl-7", "chatcmpl-7"), "aa", 0, 2),
    ],
    ids=["another clock", "one tracer twice", "two calls", "LangChain's id", "Ollama's ids"],
)
def test_the_providers_id_decides(tmp_path, ids, tracers, later_s, calls):
    for n in range(2):
        reported = at(WHEN + n * later_s, genai() | {"gen_ai.response.id": ids[n]}, n + 1)
        import_rows(traced_by(**{tracers[n]: [reported]}))
    assert total(tmp_path).calls == calls


async def test_the_id_joins_a_call_with_no_time_to_the_gateways(tmp_path):
    async with tracking(tmp_path) as traffic:
        for _ in range(2):  # Both were made, whatever their ids.
            send(traffic, MESSAGES, response_id=response_id(1))
    import_rows({"request": REQUEST, "response": RESPONSE | {"created": None, "id": response_id(1)}})
    assert total(tmp_path).calls == 2


@pytest.mark.parametrize("logged", [{"created": None}, {"id": response_id(2)}], ids=["no time", "another id"])
async def test_a_log_of_a_served_call_is_known_by_its_id_or_else_its_content(tmp_path, serve, logged):
    response = RESPONSE | {"created": int(time.time()), "id": response_id(1)}
    write_config(tmp_path, serve(lambda call: response).url)
    async with served_from(tmp_path) as served:
        assert (await served.ask(**REQUEST | {"model": "big"})).json["id"] == response_id(1)
    import_rows({"request": REQUEST, "response": response | logged})
    assert total(tmp_path).calls == 1


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_fullest_report_is_kept_in_any_order(tmp_path, order):
    unpriced = {name: value for name, value in genai().items() if "usage" not in name}
    reports = [unpriced, genai() | {"gen_ai.output.type": "json"}, genai()]
    for n in order:
        import_rows(traced_by(**{f"tracer {n}": [at(WHEN, reports[n], n + 1)]}))
    check_the_call(tmp_path)
    assert (total(tmp_path).calls, total(tmp_path).unpriced, total(tmp_path).uncounted) == (1, 0, 0)


def spans_of_complaints(numbers):
    """As an application that asks for `big` traces them."""

    def attributes(number):
        asked = [{"role": "user", "parts": [text(complaint(number)[1]["content"])]}]
        said = genai(asked, {"role": "assistant", "parts": [text("late")]})
        counts = {"gen_ai.usage.output_tokens": 10, "gen_ai.usage.cache_read.input_tokens": 0}
        return said | counts | {"gen_ai.request.model": "big"}

    return batch(*(at(time.time(), attributes(number), n) for n, number in enumerate(numbers, 1)))


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("arrival", ["import first", "import last", "OTLP first", "OTLP last"])
async def test_a_proxied_call_counts_as_the_gateway_served_it(tmp_path, serve, arrival, record):
    write_config(tmp_path, serve(lambda call: chat("late")).url)
    write_routes(tmp_path, {"parcels": ["small"]})
    proxied = [0, 1, 1, 2]
    spans = spans_of_complaints([*proxied, 3])
    if arrival == "import first":
        import_rows(spans)
    async with served_from(tmp_path, record=record) as served:
        if arrival == "OTLP first":
            assert (await served.send("POST", "/v1/traces", json=spans)).status == 200
        for number in proxied:
            await served.ask(site="parcels", model="big", messages=complaint(number))
        if arrival == "OTLP last":
            await asyncio.to_thread(served.state.traffic._flush)
            assert (await served.send("POST", "/v1/traces", json=spans)).status == 200
    if arrival == "import last":
        import_rows(spans)
    sites = listed(tmp_path)
    parcels, (traced_only,) = sites.pop("parcels"), sites.values()
    assert (parcels["models"], traced_only["models"]) == ({"small": 4}, {"big": 1})
    assert total(tmp_path).cost == pytest.approx(4 * SMALL + BIG)
    with closing(Ledger(tmp_path, None)) as ledger:
        assert ledger.spent_on(time.strftime("%Y-%m-%d")) == pytest.approx(4 * SMALL)
    # No answer of `small` is kept as one of `big`, whose answers become keys.
    models = sorted(call.model for call in recorded_calls(tmp_path))
    kept_by_import = {"import first": ["big"], "import last": ["big", *["small"] * 4]}
    assert models == (["big", *["small"] * 4] if record else kept_by_import.get(arrival, []))


async def test_another_machines_recordings_take_the_place_of_their_traces(tmp_path):
    (other := tmp_path / "other").mkdir()
    write_config(tmp_path)
    async with tracking(other) as traffic:
        for number in range(8):
            send(traffic, complaint(number), "late", model="small")
    import_rows(spans_of_complaints(range(8)))
    run(tmp_path, "import", shutil.copy(other / ".callsite/traffic.db", tmp_path / "other.db"))
    (site,) = listed(tmp_path).values()
    assert (site["models"], site["recorded"], site["cost_usd"]) == ({"small": 8}, 8, pytest.approx(8 * SMALL))
    assert "Deleted 8 recorded calls" in run(tmp_path, "sites", "forget").stdout
