import json
import re
import tomllib
from datetime import date

import openpyxl
import pytest

from callsite.config.schema import Config
from callsite.config.toml import validate
from callsite.core.errors import CallsiteError
from callsite.core.score import Answer
from callsite.study.assemble import assemble_sites
from tests.support.manual import example

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"n": 1}'}}


@pytest.fixture
def site(tmp_path):
    def site(suffix, content=None, scorer="label", **table):
        if content is not None:
            text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
            (tmp_path / f"c.{suffix}").write_text(text)
        sites = {"intent": {"cases": f"c.{suffix}", "scorer": scorer, **table}}
        [made] = assemble_sites(validate(Config, {"sites": sites}, "config"), tmp_path / "callsite.toml")
        return made

    return site


def pairs(site):
    return [(case.prompt, case.expected) for case in site.cases]


def passes(site, answer):
    return site.scorer.grade(Answer(answer), site.cases[0]).passed


@pytest.mark.parametrize(
    "names", ["text,category", "Question,Answer", "input,target", "input,ideal", "prompt,completion"]
)
def test_usual_names_give_the_cases_that_our_own_do(site, names):
    prompt, key = names.split(",")
    [own] = site("csv", "prompt,expected\n010,True\n").cases
    for suffix, content in (
        ("csv", f"Intent,\n\n{names}\n010,True\n"),
        ("csv", f"{key};{prompt}\nTrue;010\n"),
        ("jsonl", [{prompt: "010", key: "True"}]),
        ("yaml", f"- {prompt}: 010\n  {key}: True\n"),
    ):
        [case] = site(suffix, content).cases
        assert (case.id, case.prompt, case.expected) == (own.id, "010", "True")


def test_a_file_with_expected_keeps_its_other_names_as_vars(site):
    [case] = site("csv", "question,answer,expected\nq,a,x\n", template="{{question}}").cases
    assert (case.prompt, case.expected, case.vars) == (None, "x", {"question": "q", "answer": "a"})


def test_a_template_can_use_the_prompts_own_column(site):
    made = site("csv", "question,context,answer\nq,c,a\n", template="{{context}}: {{question}}")
    assert made.request(made.cases[0]).messages == [{"role": "user", "content": "c: q"}]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("body,Queue\np,x\n", 'prompt = "body", expected = "Queue"'),
        ("text,label,category\np,x,y\n", 'prompt = "text", expected = "label"'),
        ("text,category,verdict\np,x,y\n", 'prompt = "text", expected = "category"'),
        ("text,question,answer\np,q,x\n", 'prompt = "text", expected = "answer"'),
        ("question,choices,answer\np,q,x\n", 'prompt = "question", expected = "answer"'),
        ("prompt,expcted,label\np,x,y\n", 'expected = "expcted"'),
        ("body,language,__expected\np,q,x\n", 'prompt = "body", expected = "__expected"'),
    ],
)
def test_unclear_names_show_a_columns_line_that_works(site, text, line):
    with pytest.raises(CallsiteError, match=re.escape(f"[sites.intent]: columns = {{ {line} }}")):
        site("csv", text)
    assert pairs(site("csv", columns=dict(re.findall(r'(\w+) = "(\w+)"', line)))) == [("p", "x")]


def test_the_manuals_columns_line_is_read(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/tickets.csv").write_text("body,queue,region\np,x,north\n")
    config = validate(Config, tomllib.loads(example("cases.md", "[sites.intent]")), "config")
    [made] = assemble_sites(config, tmp_path / "callsite.toml")
    assert (pairs(made), made.cases[0].group) == ([("p", "x")], "north")


def test_columns_overrule_the_files_own_names(site):
    columns = {"prompt": "Body", "expected": "fixed", "group": "region"}
    [case] = site("csv", "body,expected,fixed,region\np,old,new,north\n", columns=columns).cases
    assert (case.prompt, case.expected, case.group) == ("p", "new", "north")


@pytest.mark.parametrize(
    ("suffix", "content", "columns", "message"),
    [
        ("csv", "text,gold\np,x\n", {"expected": "glod"}, 'no column is named "glod".* "gold"'),
        ("csv", "text,gold\np,x\n", {"text": "prompt"}, 'Write prompt = "text"'),
        ("csv", "text,gold\np,x\n", {"prompt": "text", "expected": "text"}, "the same column"),
        ("jsonl", [{"text": "p", "label": "x"}, {"text": "q", "expected": "y"}], {}, "line 2: .* one name"),
        ("jsonl", [{"text": "p", "label": "x"}, {"text": "q"}], {}, 'line 2: "expected" is empty'),
        ("yaml", "- answer: x\n  question: close ticket #12\n", {}, 'line 2: the prompt ends at "#"'),
        ("csv", "category\nx\n", {}, 'row 1: "prompt" is missing'),
        ("jsonl", [{"messages": ASKED}], {}, '"expected" is missing'),
        ("jsonl", [{"messages": [*ASKED, {"role": "assistant", "tool_calls": [CALL]}]}], {}, "calls a tool"),
        ("jsonl", [{"messages": [*ASKED, {"role": "assistant", "content": "x", "weight": 0}]}], {}, "weight"),
        ("csv", "q,__expected\np,contains:x\n", {}, 'Set scorer = "regex"'),
        ("csv", "q,__expected\np,similar(0.8):x\n", {}, 'row 2: promptfoo\'s "similar" assertion'),
        ("csv", "q,__expected\np,not-is-json\n", {}, '"is-json" assertion'),
        ("csv", "q,__expected\np,llm-rubric: is kind\n", {}, '"llm-rubric" assertion'),
        ("csv", "q,__expected\np,contains:{{q}}\n", {}, "refers to a variable"),
        ("csv", "q,__expected\nfile://q.txt,x\n", {}, '"file://" in "q"'),
        ("csv", "q,__expected,__prefix\np,x,Say\n", {}, 'column "__prefix"'),
    ],
)
def test_what_cannot_be_read_is_named(site, suffix, content, columns, message):
    with pytest.raises(CallsiteError, match=message):
        site(suffix, content, columns=columns)


def test_a_worked_answer_is_scored_by_its_result(site):
    rows = [{"question": "How many bolts?", "answer": "30 boxes of 40 hold <<30*40=1200>>1200.\n#### 1,200"}]
    assert pairs(site("jsonl", rows)) == [("How many bolts?", "1200")]
    assert site("jsonl", rows, "judge").cases[0].expected == rows[0]["answer"]
    made = site("jsonl", rows, "regex")
    assert all(passes(made, text) for text in ("1200", "30 * 40 = **$1,200.00**.", "#### 1200 bolts"))
    assert not any(
        passes(made, text) for text in ("11200", "-1200", "1200.5", "0.1200", "1200, less 1: 1199")
    )


def test_an_input_may_be_a_conversation(site):
    [case] = site("jsonl", [{"input": ASKED, "ideal": ["a", "b"]}]).cases
    assert (case.messages, case.expected, case.vars) == (ASKED, ["a", "b"], {})


def test_a_fine_tuning_examples_last_reply_is_its_key(site):
    earlier = {"role": "assistant", "content": "Yes?"}
    chat = [*ASKED, {**earlier, "weight": 0}, ASKED[1], {"role": "assistant", "content": "Hello"}]
    [case] = site("jsonl", [{"messages": chat}]).cases
    assert (case.messages, case.expected) == ([*ASKED, earlier, ASKED[1]], "Hello")
    rows = [{"messages": [*ASKED, {"role": "assistant", "tool_calls": [CALL]}]}, {"messages": chat}]
    calls = [{"name": "f", "arguments": {"n": 1}}]
    assert [case.expected for case in site("jsonl", rows, "tool_calls").cases] == [calls, []]
    assert [case.expected for case in site("jsonl", rows, "recorded").cases] == [
        {"tool_calls": calls},
        "Hello",
    ]


@pytest.mark.parametrize(
    ("assertions", "right", "wrong"),
    [
        (["1+1"], "1+1", "1+1=2"),
        (["Note: yes"], "Note: yes", "yes"),
        (["equals:a.c"], "a.c", "abc"),
        (["contains: Oslo"], "It is\nOslo.", "oslo"),
        (["icontains:ÉTÉ"], "en été", "hiver"),
        (["not-icontains:sorry"], "Sure", "Well.\nSorry"),
        (["starts-with:Dear"], "Dear Sir", "My Dear"),
        (["regex:^\\d{2}$"], "12", "123"),
        (["not-regex:^a|z$"], "bab", "b\nz"),
        (['contains-any:"a, b", c'], "a, b", "a b"),
        (["icontains-all:red, blue"], "Blue\nRed", "red"),
        (["not-contains-all:red,blue"], "red", "blue red"),
        (["contains-any:a,b", "not-contains:c"], "b", "a c"),
    ],
)
def test_promptfoos_simple_assertions_are_scored(site, assertions, right, wrong):
    row = {f"__expected{n}": each for n, each in enumerate(assertions, 1)}
    made = site("jsonl", [{"topic": "p", "__description": "d", **row}], "regex")
    assert (made.cases[0].prompt, passes(made, right), passes(made, wrong)) == ("p", True, False)


def save(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_workbook_gives_its_values_as_text(site, tmp_path):
    keys = [7, 0.1 + 0.2, "010", True, date(2026, 3, 5), 123456789012345]
    rows = [[], [None, "Quiz"], [None, "Question", "Answer"], *([None, "two\nlines", key] for key in keys)]
    save(tmp_path / "c.xlsx", ["Old"], Notes=[["Read me"]], Cases=rows, Old=rows[:4])
    made = site("xlsx", scorer="exact")
    texts = ["7", "0.3", "010", "TRUE", "2026-03-05", "123456789012345"]
    assert pairs(made) == [("two\nlines", text) for text in texts]
    assert made.cases[0].origin == "c.xlsx, row 4"


def test_a_workbook_gives_percentages_and_leading_zeros_as_shown(site, tmp_path):
    shown = [
        (0.5, "0%", "50%"),
        (0.125, "0%", "13%"),
        (0.07, "0.00%", "7.00%"),
        (0.075, "0.0%", "7.5%"),
        (501, "00000", "00501"),
        ("half", "0%", "half"),
        (1234.5, "#,##0.00", "1234.5"),
    ]
    book = openpyxl.Workbook()
    book.active.append(["prompt", "expected"])
    for row, (value, code, _) in enumerate(shown, 2):
        book.active.append(["p", value])
        book.active.cell(row, 2).number_format = code
    book.save(tmp_path / "c.xlsx")
    assert pairs(site("xlsx", scorer="exact")) == [("p", text) for *_, text in shown]


def test_a_workbook_with_two_sheets_of_cases_or_none_is_refused(site, tmp_path):
    rows = [["prompt", "expected"], ["p", "x"]]
    save(tmp_path / "c.xlsx", Train=rows, Test=rows)
    with pytest.raises(CallsiteError, match='"Train", "Test" could each hold the cases'):
        site("xlsx")
    save(tmp_path / "c.xlsx")
    with pytest.raises(CallsiteError, match="it holds no cases"):
        site("xlsx")


@pytest.mark.parametrize("broken", ["#REF!", "#NUM!"])
def test_a_formula_error_in_a_workbook_is_refused(site, tmp_path, broken):
    save(tmp_path / "c.xlsx", Cases=[["prompt", "expected", "city"], ['<c t="e">', "x", broken]])
    with pytest.raises(CallsiteError, match=f"row 2: a cell holds the spreadsheet error {broken}"):
        site("xlsx")
