import contextlib
import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite import Case, Project, Score, Variant
from callsite.cases.reader import read_cases
from callsite.cases.table_rows import table_rows
from callsite.cli.export import command as export
from callsite.core.spreadsheet import as_csv, from_cell
from callsite.core.text import printable
from callsite.interop.paper.exporter import export_records
from tests.support.exchange import LAMP, facts, imported, results_in, write_layout
from tests.support.mock import chat, error
from tests.support.projects import model, project, site

TARGETS = [("out.jsonl", None), ("out.csv", None), ("out/", "jsonl"), ("out/", "csv")]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
TOOLS = [{"type": "function", "function": {"name": "f"}}]
REPLIES = {
    "formula": lambda: chat('=HYPERLINK("x")'),
    "silent": lambda: chat(""),
    "long": lambda: chat("YES and", finish="length"),
    "huge": lambda: error(400, "maximum context length"),
    "broken": lambda: error(400, "bad request"),
    "call": lambda: chat(None, tool_calls=[CALL]),
    "refuse": lambda: chat("[]"),
}


@pytest.fixture
def ran(tmp_path, serve):
    """A project with every outcome, a variant, repeats, families and a scorer of its own."""
    server = serve(lambda call: REPLIES.get(call.prompt, chat)())
    labels = [Case(id=f"-{p}", prompt=p, expected="YES", family=p[-1]) for p in [*REPLIES, "plain"]]
    actions = [
        Case(id="a-b-1", prompt="refuse", expected=[]),
        Case(id="a-b-2", prompt="refuse", expected=LAMP),
    ]
    own = Score(passed=False, value=0.5, conduct="refused", parts={"recall": 0.25})
    sites = [
        site(labels, "intent", system="Sort it.", variants={"short": Variant(system="Sort.")}),
        site(actions, "ha", scorer="actions"),
        site([Case(prompt="call", tools=TOOLS, expected=["f"], group="g")], "tools", scorer="tool_calls"),
        site(1, "actuator", scorer=lambda answer, case: own),
    ]
    made = project(tmp_path / "ran", model(server, "paid"), model(server, "own", price=None), sites=sites)
    made.run(repeat=2)
    return made


@pytest.mark.parametrize(("target", "kind"), TARGETS)
def test_a_run_survives_export_and_import(ran, tmp_path, monkeypatch, target, kind):
    with monkeypatch.context() as patch:
        patch.setattr(Project, "load", lambda config: ran)
        export(format_=kind, output=f"{tmp_path}/{target}")
    summary, results = imported(tmp_path / target, tmp_path / "new")
    assert facts(results) == facts(ran.results())
    assert next(iter(results.sites["actuator"].cells["paid"].observations)).score.parts == {"recall": 0.25}
    assert ("0 disagree" in summary) == target.endswith("/")


def test_a_record_has_the_temperature_that_was_sent(tmp_path, serve):
    server = serve(lambda call: chat(str(call.body.get("temperature"))))
    calls = [{"protocol": "openai", "settings": each} for each in ({"temperature": 0.7}, {})]
    cases = [{"prompt": str(n), "expected": "x", "recorded": call} for n, call in enumerate(calls)]
    (tmp_path / "c.jsonl").write_text(json.dumps(cases))
    sites = [
        site(1, variants={"warm": Variant(temperature=0.9)}),
        site(read_cases(tmp_path / "c.jsonl"), "recorded"),
    ]
    made = project(tmp_path, model(server), sites=sites)
    made.run()
    rows = export_records(made.study, made.results())
    assert [row["temperature"] for row in rows] == [0, 0.9, 0.7, None]
    assert [row["output"] for row in rows][1:] == ["0.9", "0.7", "None"]


def test_exported_cases_ask_a_new_model_the_very_same(ran, tmp_path, monkeypatch, serve):
    with monkeypatch.context() as patch:
        patch.setattr(Project, "load", lambda config: ran)
        export(output=f"{tmp_path}/out/")
    imported(tmp_path / "out", tmp_path / "new")
    (tmp_path / "new" / "callsite.toml").write_text("")
    again = Project.load(tmp_path / "new").study.sites
    for name in ("intent", "ha", "tools"):
        assert again[name].site_variants[0].keys == ran.study.sites[name].site_variants[0].keys
    assert again["actuator"].site.cases == []


@pytest.mark.parametrize(("target", "kind"), TARGETS)
def test_an_import_survives_export_and_import(tmp_path, target, kind):
    _, before = imported(write_layout(tmp_path / "study"), tmp_path / "old")
    with contextlib.chdir(tmp_path / "old"):
        export(format_=kind, output=f"{tmp_path}/{target}")
    imported(tmp_path / target, tmp_path / "new")
    assert facts(results_in(tmp_path / "new")) == facts(before)


@given(
    st.lists(
        st.none() | st.text(st.sampled_from("=+-@#' \t\r\n\",;a1\x1b\x00\uff1d")), min_size=1, max_size=4
    )
)
def test_no_cell_can_become_a_formula_and_each_reads_back(outputs):
    text = as_csv([{"category": "c", "output": output} for output in outputs], ["category"])
    for row in csv.DictReader(io.StringIO(text)):
        assert not row["output"].lstrip().startswith(("=", "+", "-", "@", "\uff1d"))
    read = [from_cell(row.fields["output"]) for row in table_rows([text], "category", strip=False)]
    assert read == [output and printable(output) for output in outputs]
