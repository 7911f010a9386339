"""GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from callsite.report.document import Block, Bullets, Heading, Table, filled, one_line

_SPECIAL = re.compile(
    r"""(?P<code>`[\w ={}…,.-]+`)           # a command or a setting in one of our own sentences
    | [\\`*\[\]|~$#<>&]
    | (?<![^\W_])_ | _(?![^\W_])            # an underscore inside a word is plain
    | :(?=//) | (?<=www)\.                  # would become links
    | ^[-+](?=\s|[-+]) | (?<=^\d)[.)](?=\s) # would start a list
    """,
    re.VERBOSE,
)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escape(text: str) -> str:
    return _SPECIAL.sub(
        lambda match: match["code"] or _ENTITIES.get(match[0], "\\" + match[0]), one_line(text)
    )


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block) for block in filled(blocks))


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"## {escape(block.text)}"
    if isinstance(block, Bullets):
        return "\n".join(f"- {escape(item)}" for item in block.items)
    if isinstance(block, Table):
        rule = "|".join(":--" if column in block.words else "--:" for column in range(len(block.header)))
        return "\n".join(
            [f"**{escape(block.title)}**", "", _row(block.header), f"|{rule}|", *map(_row, block.rows)]
        )
    return escape(block.text)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"
