import pytest

from callsite.providers.reasoning import split_reasoning


@pytest.mark.parametrize(
    ("content", "reasoning", "answer"),
    [
        ('<think>maybe {"a":1}</think>{"a":2}', 'maybe {"a":1}', '{"a":2}'),
        ("\n<thinking>\nhm\n</thinking>\n\nYES", "hm", "YES"),
        ("<unused94>thought\nhm<unused95>YES", "hm", "YES"),
        ("<think>a</think><think>b</think>YES", "a\nb", "YES"),
        ("<think></think>YES", "", "YES"),
        ("<think>the answer is []", "the answer is []", ""),
        ("opened by the template\n</think>\n\nYES", "opened by the template", "YES"),
        ('{"a":"<think>x</think>"}', "", '{"a":"<think>x</think>"}'),
        ('{"a":"</think>"}', "", '{"a":"</think>"}'),
        ("  indented", "", "  indented"),
    ],
)
def test_only_leading_reasoning_is_taken_from_the_answer(content, reasoning, answer):
    assert split_reasoning(content) == (reasoning, answer)
