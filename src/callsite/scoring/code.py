"""The `code` scorer: Python that defines the expected async functions. It is parsed, and never run."""

import ast
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from callsite.core.case import Case
from callsite.core.chat import Json
from callsite.core.score import Answer, Score, Scorer
from callsite.scoring.extract import extract_code, parse_code
from callsite.scoring.keys import (
    check_fields,
    check_flag,
    from_cell,
    listing,
    phrase_faults,
    read_names,
    read_phrases,
    show,
)

_FLAGS = ("strict_imports", "allow_empty_bodies")
_LLM_CLIENTS = frozenset({"openai", "anthropic", "ollama"})


def read_key(key: Any) -> Json | list[str]:
    """`{functions?, must_contain?, must_not_contain?}` with any flags, or a plain list of functions."""
    key = from_cell(key)
    fields = key if isinstance(key, Mapping) else {"functions": key}
    check_fields(fields, ("functions", "must_contain", "must_not_contain", *_FLAGS), "a code key")
    for flag in _FLAGS:
        check_flag(fields, flag)
    functions = read_names(fields.get("functions", []), "function names")
    for name in functions:
        if not name.isidentifier():
            raise ValueError(f'{show(name)} is not a function\'s name. Write the name alone, as in "setup".')
    phrases = read_phrases(fields)
    if not functions and not phrases.get("must_contain"):
        raise ValueError(
            'the key asks for nothing, so empty code would pass. Give "functions" or "must_contain".'
        )
    return {**key, "functions": functions, **phrases} if isinstance(key, Mapping) else functions


def _function_faults(tree: ast.Module, rules: Json) -> Iterator[str]:
    defined = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    for name in rules["functions"]:
        named = [node for node in defined if node.name == name]
        if not named:
            yield f"does not define {name}()"
        elif not any(isinstance(node, ast.AsyncFunctionDef) for node in named):
            yield f"defines {name}() without async"
        elif not rules.get("allow_empty_bodies") and any(all(map(_is_filler, node.body)) for node in named):
            yield f"leaves {name}() empty"


def _is_filler(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    return [(node.module or ".").partition(".")[0] or "."] if isinstance(node, ast.ImportFrom) else []


def _is_subscribe(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "subscribe"
    )


def _rule_faults(tree: ast.Module, strict_imports: bool) -> Iterator[str]:
    for statement in tree.body:
        for package in _imported(statement):
            if strict_imports or package not in sys.stdlib_module_names:
                yield f"imports {package} at module level, on line {statement.lineno}"
    for node in ast.walk(tree):
        if isinstance(node, ast.Await) and _is_subscribe(node.value):
            yield f"awaits subscribe() on line {node.lineno}"
        if isinstance(node, ast.Call) and _is_subscribe(node) and len(node.args) + len(node.keywords) < 2:
            yield f"calls subscribe() with no callback on line {node.lineno}"
        for package in _LLM_CLIENTS.intersection(_imported(node)):
            yield f"imports an LLM client of its own, {package}"


def _grade(answer: Answer, case: Case) -> Score:
    key, code = read_key(case.expected), extract_code(answer)
    try:
        tree = parse_code(code)
    except ValueError as error:
        return Score(passed=False, reason=f"the code does not parse: {error}")
    if isinstance(key, list):
        faults = [*_function_faults(tree, {"functions": key, "allow_empty_bodies": True})]
    else:
        faults = [*_function_faults(tree, key), *phrase_faults(code, key)]
        faults += _rule_faults(tree, key.get("strict_imports", False))
    return Score(passed=not faults, reason=f"the code {listing(faults)}" if faults else "")


SCORER = Scorer(name="code", grade=_grade, version="1", read_key=read_key)
