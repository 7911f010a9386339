"""The tables alone, as LaTeX that needs no package."""

from collections.abc import Iterable, Sequence

from callsite.report.document import Block, Table, filled, one_line

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as part of the line break before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def escape(text: str) -> str:
    return one_line(text).translate(_ESCAPES)


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_table(block) for block in filled(blocks) if isinstance(block, Table))


def _table(table: Table) -> str:
    columns = "".join("l" if column in table.words else "r" for column in range(len(table.header)))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape(table.title)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        _row(table.header),
        r"\hline",
        *map(_row, table.rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
