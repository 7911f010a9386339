"""Separating a model's reasoning from its answer, where its server left the two together."""

import re

MARKERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<unused94>thought": "<unused95>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "[THINK]": "[/THINK]",
}

# Some chat templates write the opening tag themselves, so only the closing one comes back.
# It must stand on a line of its own, which it cannot do inside a JSON string.
_BARE_CLOSE = re.compile(r"^</think>[ \t]*\r?$", re.MULTILINE)


def split_reasoning(content: str) -> tuple[str, str]:
    """The reasoning and the answer. Only leading blocks are reasoning; an unclosed one leaves no answer."""
    thoughts = []
    while opening := next((tag for tag in MARKERS if content.lstrip().startswith(tag)), None):
        thought, _, rest = content.lstrip().removeprefix(opening).partition(MARKERS[opening])
        thoughts.append(thought.strip())
        content = rest.lstrip()
    if not thoughts and "<think>" not in content and (close := _BARE_CLOSE.search(content)):
        return content[: close.start()].strip(), content[close.end() :].lstrip()
    return "\n".join(filter(None, thoughts)), content
