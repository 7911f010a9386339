import json

import pytest

from callsite import CallsiteError, Project
from tests.support.projects import callsite, cells, write_project


@pytest.fixture
def with_code(serve, tmp_path):
    server = serve()

    def load(code, site_lines, scorer="label"):
        (tmp_path / "my_app.py").write_text(code)
        write_project(tmp_path, server, cases=1, site_lines=site_lines)
        config = tmp_path / "callsite.toml"
        config.write_text(config.read_text().replace('"label"', f'"{scorer}"'))
        return Project.load(config), server

    return load


@pytest.mark.parametrize(
    ("code", "system"),
    [
        ("PROMPT = 'Say {yes}.'", "Say {yes}."),
        ("def PROMPT(tone='kind'): return f'Be {tone}.'", "Be kind."),
        ("def PROMPT(case): return f'Case {case.id}.'", "Case c0."),
    ],
)
def test_the_production_prompt_is_what_is_sent(with_code, code, system):
    project, server = with_code(code, 'system = "my_app:PROMPT"\ntemplate = "Q: {{ prompt }} {x}"')
    project.run()
    assert server.calls[0].body["messages"] == [
        {"role": "system", "content": system},
        {"role": "user", "content": "Q: intent 0 {x}"},
    ]


def test_a_template_function_may_build_the_whole_conversation(with_code):
    code = "def build(case): return [{'role': 'user', 'content': c} for c in ('Hi', case.prompt)]"
    project, server = with_code(code, 'template = "my_app:build"')
    project.run()
    assert [message["content"] for message in server.calls[0].body["messages"]] == ["Hi", "intent 0"]


def test_an_edit_to_a_scorers_helper_rescores_with_no_calls(with_code, tmp_path):
    accuracies = []
    for wanted in ("YES", "NAY"):
        (tmp_path / "rules.py").write_text(f"WANTED = {wanted!r}")
        project, server = with_code(
            "import rules\ndef score(answer, case): return answer == rules.WANTED", "", "my_app:score"
        )
        project.run()
        accuracies.append(cells(project)["intent", "m"]["accuracy"])
    assert (accuracies, len(server.calls)) == ([1, 0], 1)


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        ("", 'system = "my_ap:P"', 'there is no module "my_ap"'),
        ("PROMPT = ''", 'system = "my_app:PROMT"', 'has no "PROMT". Did you mean "PROMPT"?'),
        (
            "import no_such_thing",
            'system = "my_app:P"',
            "No module named 'no_such_thing' (my_app.py, line 1)",
        ),
        ("def broken(:", 'system = "my_app:P"', "SyntaxError"),
        ("raise SystemExit(1)", 'system = "my_app:P"', "SystemExit"),
        ("P = 3", 'system = "my_app:P"', "must be text, or a function"),
        (
            "def P(case): return case.vars['room']",
            'system = "my_app:P"',
            "KeyError: 'room' (my_app.py, line 1)",
        ),
        ("def P(case): pass", 'system = "my_app:P"', "returned NoneType"),
        ("import uuid\ndef P(): return str(uuid.uuid4())", 'system = "my_app:P"', "differs each time"),
        ("", 'template = "{{promt}}"', 'no "promt" for the template. Did you mean "prompt"?'),
    ],
)
def test_a_fault_in_the_users_code_is_named_before_any_call(with_code, code, line, message):
    with pytest.raises(CallsiteError) as error:
        with_code(code, line)[0].run()
    assert message in str(error.value)


def test_what_the_users_code_prints_does_not_break_the_json(with_code, tmp_path):
    with_code("print('hi')\ndef score(answer, case):\n print(answer)\n return 0.5", "", "my_app:score")[
        0
    ].run()
    (cell,) = json.loads(callsite(tmp_path, "report", "--format", "json").stdout)["cells"]
    assert (cell["accuracy"], cell["score"]) == (0, 0.5)


def test_an_earlier_projects_module_does_not_hide_this_projects_folder(with_code, serve, tmp_path):
    with_code("PROMPT = 'Earlier.'", 'system = "my_app:PROMPT"')
    (tmp_path / "later" / "my_app").mkdir(parents=True)
    (tmp_path / "later" / "my_app" / "prompts.py").write_text("PROMPT = 'Later.'")
    write_project(tmp_path / "later", serve(), cases=1, site_lines='system = "my_app.prompts:PROMPT"')
    assert Project.load(tmp_path / "later").study.sites["intent"].site.system == "Later."


def test_a_fixed_template_is_allowed_where_the_system_prompt_holds_the_case(with_code):
    lines = 'system = "my_app:PROMPT"\ntemplate = "Go."'
    project, server = with_code("def PROMPT(case): return case.prompt", lines)
    project.run()
    assert [message["content"] for message in server.calls[0].body["messages"]] == ["intent 0", "Go."]
