"""The API for packs: all that a pack may import from callsite. See docs/packs.md.

This module has what every pack needs, and is quick to import. Each submodule serves one further job:
`files`, `scoring`, `sandbox`, `commands`, `projects`, `serving`, `traffic` and `live`.
"""

from typing import TYPE_CHECKING

from callsite.core.lazy import importer

if TYPE_CHECKING:
    from callsite.core.case import Case, content_text
    from callsite.core.chat import Json, Message, Reply, ToolCall
    from callsite.core.errors import CallFailed, CallsiteError, describe, suggest
    from callsite.core.redaction import Redaction
    from callsite.core.score import Answer, Score, Scorer
    from callsite.core.site import Pack, Site, Variant
    from callsite.core.text import as_text, count, dollars, printable, shorten
    from callsite.core.tool import Tool, ToolError
else:
    __getattr__ = importer(
        __name__,
        {
            "core.case": ["Case", "content_text"],
            "core.chat": ["Json", "Message", "Reply", "ToolCall"],
            "core.errors": ["CallFailed", "CallsiteError", "describe", "suggest"],
            "core.redaction": ["Redaction"],
            "core.score": ["Answer", "Score", "Scorer"],
            "core.site": ["Pack", "Site", "Variant"],
            "core.text": ["as_text", "count", "dollars", "printable", "shorten"],
            "core.tool": ["Tool", "ToolError"],
        },
    )

__all__ = [
    "Answer",
    "CallFailed",
    "CallsiteError",
    "Case",
    "Json",
    "Message",
    "Pack",
    "Redaction",
    "Reply",
    "Score",
    "Scorer",
    "Site",
    "Tool",
    "ToolCall",
    "ToolError",
    "Variant",
    "as_text",
    "content_text",
    "count",
    "describe",
    "dollars",
    "printable",
    "shorten",
    "suggest",
]
