"""Judging a request's size without its model's tokenizer."""

import json
import re
from functools import lru_cache

from callsite.core.case import content_text
from callsite.core.chat import Request
from callsite.wire.codec import MALFORMED
from callsite.wire.recorded import HELD_UPSTREAM

# Tokenizers split at least here, and then further inside long or rare words.
_PIECE = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]|[^\W\d_]{1,12}|\d{1,3}|[^\w\s]{1,8}")
# No tokenizer joins two of these, in any script. Those with no spaces get a generous four characters each.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,4}|[^\s!-&(-/:-@\[-^`{-~\u3040-\u30ff\u4e00-\u9fff]+")
_SAMPLE = 8000
_ATTACHMENT_TOKENS = 1600  # A photo, once a provider has scaled it down.
_ADD_INPUT = (*HELD_UPSTREAM, "previous_response_id", "conversation", "prompt", "web_search_options")
_NEAR = 8
_USUAL_CUTS = frozenset(2**power + off for power in range(8, 21) for off in range(-_NEAR, _NEAR + 1))


@lru_cache(maxsize=64)  # A system prompt comes again with every case.
def _pieces(text: str) -> int:
    return len(_PIECE.findall(text))


@lru_cache(maxsize=64)
def _words(text: str) -> int:
    return len(_WORD.findall(text))


def _texts(request: Request) -> list[str]:
    texts = [content_text(message.get("content")) for message in request.messages]
    structures = [request.tools, *(message.get("tool_calls") for message in request.messages)]
    return texts + [json.dumps(structure) for structure in structures if structure]


def _attachments(request: Request) -> list[str]:
    """The type of each content part that is not text."""
    lists = (content for message in request.messages if isinstance(content := message.get("content"), list))
    return [kind for parts in lists for part in parts if (kind := part.get("type")) != "text"]


def estimate_tokens(request: Request) -> int:
    """About how many tokens the request holds, erring high for prose."""
    try:
        texts, attached = _texts(request), len(_attachments(request))
    except MALFORMED:  # A request that is only relayed may be of any shape.
        texts, attached = [str(request.messages)], 0
    # A long text is judged by its start, as the gateway does this while a client waits.
    written = sum(round(1.25 * _pieces(text[:_SAMPLE]) * max(len(text) / _SAMPLE, 1)) + 4 for text in texts)
    return written + attached * _ATTACHMENT_TOKENS


def has_unseen_input(request: Request) -> bool:
    """Whether its size cannot be judged: it has a document, a hosted tool, or content at the provider."""
    try:
        fields = request.origin.fields if request.origin else {}
        return (
            any(kind != "image_url" for kind in _attachments(request))
            or any("function" not in tool for tool in request.tools or ())
            or any(map(fields.get, _ADD_INPUT))
        )
    except MALFORMED:
        return True


def was_cut(request: Request, counted: int, window: int | None) -> bool:
    """Whether a server that counted so many input tokens, and answered, must have dropped some.

    Ollama cuts a prompt to its window or to half of it, and says nothing. A low count alone proves little,
    since some servers leave out the cached tokens, so it must also be the size of such a cut. And it is
    compared with the least that the prompt could hold, never with an estimate.
    """
    own_cuts = (window, window // 2) if window else ()
    looks_cut = counted in _USUAL_CUTS or any(abs(counted - size) <= _NEAR for size in own_cuts)
    limit = counted if looks_cut else window
    if limit is None:
        return False
    texts = [content_text(message.get("content")) for message in request.messages]
    return sum(map(len, texts)) > limit and sum(map(_words, texts)) > 1.25 * limit
