"""Taking keys and echoed prompts out of what a server says, before it is stored, logged or shown."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from yarl import URL

from callsite.core.chat import Request

_DISTINCT = 8  # Anything shorter also occurs in an error by chance.
_LIKE_A_KEY = re.compile(r"(?=.*[A-Za-z])(?=.*\d).{4,}")
_ABOUT_KEYS = re.compile(r"(?i)(?<![a-z])(key|token|pass\w+|secret|credential|header|bearer|(un)?auth\w*)\b")
_KEY_IN_URL = re.compile(
    r"(?i)((?:[?&]|&amp;|\\u0026)[\w-]{0,30}(?:key|token|secret|password|sig|signature)=)[^\s&\"'\\<>]+"
)
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|\w+(?:[@.+/-]\w+)*")
_FIELD_NAME = re.compile(r"[a-z_]+")
_EDGES = ("'", '"', "`", "...", "…")
_LONG_ECHO = 20
_DATA_URL_START = 1000


def url_secrets(url: URL) -> list[str]:
    """Any parameter may be a key."""
    pairs = (pair.partition("=") for pair in url.raw_query_string.split("&"))
    sent = [value for name, _, value in pairs if name not in ("api-version", "alt")]
    return [form for each in sent for form in (each, unquote_plus(each), quote_plus(unquote_plus(each)))]


def without_keys(said: Any, secrets: Collection[str]) -> Any:
    """`said` is text, or parsed JSON.

    A short word or number goes only from text about credentials. Calls are adapted by what the other errors
    say, and "none" is both a usual dummy key and a level of thinking.
    """
    if isinstance(said, dict):
        distinct = [each for each in secrets if len(each) >= _DISTINCT]
        return {without_keys(name, distinct): without_keys(value, secrets) for name, value in said.items()}
    if isinstance(said, list):
        return [without_keys(each, secrets) for each in said]
    if not isinstance(said, str):
        return said
    return _KEY_IN_URL.sub(r"\1[key]", without_secrets(said, secrets))


def without_secrets(said: str, secrets: Collection[str]) -> str:
    """Replaces only those that are known, so that a signed address still works."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _DISTINCT:
            said = said.replace(secret, "[key]").replace(json.dumps(secret)[1:-1], "[key]")
        elif secret and secret in said and (_LIKE_A_KEY.match(secret) or _ABOUT_KEYS.search(said)):
            said = re.sub(rf"(?<![\w/.\[-]){re.escape(secret)}(?![\w/-]|\.\w)", "[key]", said)
    return said


def without_echo(said: str, request: Request) -> str:
    """Replaces each passage that is also in the request's messages, unless it is short enough for chance."""
    texts = {" ".join(text.split()) for text in _forms(request.messages)}
    prompt, words = "\0".join(texts), list(_WORD.finditer(said))
    kept, at, first = [], 0, 0
    while first < len(words):
        start, after = words[first].start(), first
        while after < len(words) and said[start : words[after].end()] in prompt:
            after += 1
        end = words[after - 1].end() if after > first else start
        if _is_echo(said, start, end, texts):
            kept += [said[at:start], "[prompt]"]
            at, first = end, after
        else:
            first += 1
    return "".join([*kept, said[at:]])


def _is_echo(said: str, start: int, end: int, texts: set[str]) -> bool:
    passage = said[start:end]
    if len(passage) < 4:
        return False
    if len(passage.encode(errors="replace")) >= _LONG_ECHO or passage in texts:
        return True
    quoted = said.endswith(_EDGES, 0, start) or said.startswith(_EDGES, end)
    is_value = len(passage) >= 6 and any(each.isdigit() or each == "@" for each in passage)
    return is_value or (quoted and not _FIELD_NAME.fullmatch(passage))


def _forms(value: Any) -> Iterator[str]:
    """Each text, as it is and as JSON or Python would quote it."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [each for name, each in value.items() if name not in ("role", "type", "name", "id")]
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, str):
            text = value[:_DATA_URL_START] if ";base64," in value[:100] else value
            yield from {
                text,
                json.dumps(text)[1:-1],
                json.dumps(text, ensure_ascii=False)[1:-1],
                repr(text)[1:-1],
            }
