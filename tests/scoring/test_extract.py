import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callsite.scoring.extract import extract_code, extract_json

CODE = "async def setup(agent):\n    agent.state['n'] = 0"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" [1] ", [1]),
        ("42", 42),
        ("```json\n[1]\n```", [1]),
        ("```json\r\n42\r\n```\r\n", 42),
        ("```json [1] ```", [1]),
        ("```\n[1]", [1]),
        ("Here you are: [1, [2]]. Done.", [1, [2]]),
        ('Sure: {"a": [1]}', {"a": [1]}),
        ("For {name}: [1]", [1]),
        ('[note] {"a": 1}', {"a": 1}),
        ('["```"]', ["```"]),
        ("See [below]:\n```json\n[1]\n```\nThat is [all].", [1]),
    ],
)
def test_json_is_found(text, value):
    assert extract_json(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No.",
        "[NaN]",
        "[-Infinity]",
        "[1e999]",
        "[] or rather [1]",
        '{"a": {"b": 1}, "c": [], "d":',
        '[{"a": 1}, {"b"',
        pytest.param("[" * 101 + "]" * 101, id="deep"),
        pytest.param("[" * 200_000 + "]" * 200_000, id="very deep"),
        pytest.param("[" + "9" * 10_000 + "]", id="long number"),
    ],
)
def test_fragments_and_unsafe_json_are_not_answers(text):
    with pytest.raises(ValueError, match=r"empty|JSON"):
        extract_json(text)


@given(st.lists(VALUES, max_size=3), st.sampled_from(["{}", "```json\n{}\n```", "Result:\n{}\nThat is all."]))
def test_any_list_survives_its_wrapping(value, wrapping):
    assert extract_json(wrapping.format(json.dumps(value, indent=1))) == value


@pytest.mark.parametrize(
    "wrapping",
    [
        "{}",
        "\n{}\n",
        "```python\n{}\n```",
        "Here:\n```\n{}\n```\nIt counts.",
        "```Python\n{}",
        "~~~py\n{}\n~~~",
        "{}\n```\nThat is all.",
        "```bash\npip install x\n```\n```python\n{}\n```\nUse it so:\n```python\nrun(setup)\n```",
        "```\npip install x\n```\n```python\n{}\n```",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_code_is_found(wrapping, newline):
    assert extract_code(wrapping.format(CODE).replace("\n", newline)) == CODE


BITS = [
    "```",
    "~~~",
    "python",
    "json",
    "\n",
    "\r\n",
    "  ",
    "def f():",
    "x",
    "1",
    "\0",
    "\ud800",
    *'[]{}",:\\',
]
JUMBLES = st.lists(st.sampled_from(BITS), max_size=25).map("".join)


@given(JUMBLES)
def test_any_jumble_gives_standard_json_or_a_reason(text):
    try:
        value = extract_json(text)
    except ValueError as error:
        value = str(error)
        assert value.startswith(("it is empty", "it holds no JSON", "its JSON is not valid"))
    assert json.loads(json.dumps(value, allow_nan=False)) == value


@given(JUMBLES)
def test_extracted_code_holds_only_lines_of_the_answer(text):
    assert all(line.strip() in text for line in extract_code(text).split("\n"))


@given(st.text(), st.sampled_from(["{}", "Here:\n```python\n{}\n```\nDone.", "~~~\n{}"]))
def test_code_survives_its_wrapping_whatever_its_strings_hold(string, wrapping):
    code = f"def f():\n    return {string!r}"
    assert extract_code(wrapping.format(code)) == code


def test_code_split_over_blocks_is_joined():
    assert extract_code(f"```python\nimport os\n```\nThen:\n```python\n{CODE}\n```") == f"import os\n\n{CODE}"


@pytest.mark.parametrize("wrapping", ["{}", "```python\n{}\n```"])
def test_a_fence_inside_a_string_is_code(wrapping):
    code = 'def f():\n    return """\n    ```\n    x\n    ```\n    """'
    assert extract_code(wrapping.format(code)) == code


def test_a_fence_inside_a_string_of_the_code_closes_nothing():
    code = 'def prompt():\n    return """Answer like this:\n```json\n{}\n```\n"""'
    assert extract_code(f"Here it is:\n```python\n{code}\n```\nDone.") == code
