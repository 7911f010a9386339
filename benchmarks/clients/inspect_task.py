"""The same cases as an Inspect task."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message


@task
def intent():
    return Task(
        dataset=json_dataset("cases.jsonl", FieldSpec(input="prompt", target="expected")),
        solver=[system_message(Path("system.txt").read_text()), generate()],
        scorer=match("begin"),
    )
