"""Plain text. A table that is too wide goes on below itself, so that nothing is ever cut short."""

import textwrap
from collections.abc import Iterable, Iterator

from rich.cells import cell_len

from callsite.report.document import Block, Bullets, Heading, Table, filled, one_line

_GAP = "  "


def render(blocks: Iterable[Block], width: int) -> str:
    return "\n\n".join(_block(block, width) for block in filled(blocks))


def _block(block: Block, width: int) -> str:
    if isinstance(block, Heading):
        text = one_line(block.text)
        return f"{text}\n{'=' * min(width, cell_len(text))}"
    if isinstance(block, Bullets):
        return "\n".join(_wrap(item, width, "- ") for item in block.items)
    if isinstance(block, Table):
        return _wrap(block.title, width) + "\n" + "\n\n".join(_table(block, width))
    return _wrap(block.text, width)


def _wrap(text: str, width: int, mark: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        width,
        initial_indent=mark,
        subsequent_indent=" " * len(mark),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table, width: int) -> Iterator[str]:
    rows = [[one_line(text) for text in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    # Columns of sentences give way first, by wrapping at spaces.
    for column in sorted(table.words, key=lambda column: -widths[column]):
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - width
        longest_word = max((cell_len(word) for row in rows for word in row[column].split()), default=0)
        if excess > 0 and widths[column] > 30:
            widths[column] = max(widths[column] - excess, longest_word, 24)
    named_by_first = 1 not in table.words or len({row[0] for row in rows}) == len(rows)
    for columns in _parts(widths, width, [0] if named_by_first else [0, 1]):
        lines = [line for row in rows for line in _row(row, columns, widths, table)]
        rule = _GAP.join("-" * widths[column] for column in columns)
        yield "\n".join([lines[0], rule, *lines[1:]])


def _parts(widths: list[int], width: int, names: list[int]) -> list[list[int]]:
    """Each part begins with the columns that say which row is which."""
    parts = [[*names]]
    for column in range(len(names), len(widths)):
        if (
            len(parts[-1]) > len(names)
            and sum(widths[each] + len(_GAP) for each in parts[-1]) + widths[column] > width
        ):
            parts.append([*names])
        parts[-1].append(column)
    return parts


def _row(row: list[str], columns: list[int], widths: list[int], table: Table) -> Iterator[str]:
    cells = {
        column: [row[column]]
        if cell_len(row[column]) <= widths[column]
        else _lines(row[column], widths[column])
        for column in columns
    }
    for index in range(max(map(len, cells.values()))):
        padded = []
        for column, lines in cells.items():
            text = lines[index] if index < len(lines) else ""
            space = " " * (widths[column] - cell_len(text))
            padded.append(text + space if column in table.words else space + text)
        yield _GAP.join(padded).rstrip()


def _lines(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
