"""Swapping private values for made-up ones of the same shape, alike in a prompt and in its answer."""

import base64
import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from callsite.core.chat import Reply, Request
from callsite.core.errors import CallsiteError
from callsite.wire.messages import without_opaque

# After a backslash, a letter belongs to an escape in JSON text, and so does not continue a word.
_START = r"(?:(?<![\w\\])|(?<=\\[nrt]))"
_NAMED = (
    r"(?:(?i:pass(?:word|wd|phrase)|pwd|_pass|_pw|secret|token|credentials?"
    r"|(?:api|access|secret|private)[_ -]?key)"
    r"|\bPASS(?==)|[A-Z]_KEY)[*`\\\"']{0,3} {0,3}(?:=>|[:=](?!>))(?:\*\*)? {0,3}"
)
"""What stands before a secret's value in code, a config, JSON or Markdown."""
_BARE = r"""((?:[^\s"'`\\,&]|[,&](?![\w-]*[=:]|[\s"'\\]|$))"""
"""Opens the group of an unquoted value. A comma or an ampersand ends it only before another setting."""
_TEXTS = {
    _START + r"(?<![.+-])[\w.+-]{1,64}(?:@|%40)[\w-]+(?:\.[\w-]+)+": "person{}@example.com",
    _START + r"(?<!\.)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)": "192.0.2.{}",
    _START + r"(?:[0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}\b": "02:00:00:00:00:{:02d}",
    _START + r"(?<!\.)(?:[0-9A-Fa-f]{4}\.){2}[0-9A-Fa-f]{4}\b(?!\.\w)": "0200.0000.{:04d}",
    _START
    + r"(?<!:)(?i:(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f]{4}(?::[\da-f]{1,4})*:(?::[\da-f]{1,4})+)\b": (
        "2001:db8::{}"
    ),
    # Keys that detect-secrets does not know, such as those of most model providers.
    _START
    + r"(?:sk|pk|rk|gh[pousr]|github_pat|glpat|hf|xox[a-z]|gsk|xai|pplx|r8|nvapi|csk|fw|tvly|npm|whsec)"
    r"[-_](?=[\w-]*(?:\d|[a-z][A-Z]))[\w-]{16,}": "secret{}",
    _START + r"(?:AIza[\w-]{35}|ya29\.[\w-]{20,})": "secret{}",
    r"(?i:bearer) ([\w.~+/=-]{16,})": "secret{}",
    r"(?i:authorization)\W{1,6}(?i:basic|bearer|token) ([\w.~+/=-]{6,})": "secret{}",
    # All of a private key, or as much of it as there is.
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\s\S]{0,12000}?-----END [A-Z ]*-----"
    r"|(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{16,})*)": "secret{}",
    _NAMED + r'"([^"\n]{4,200})"': "secret{}",
    _NAMED + r'\\"((?:(?!\\")[^"\n]){4,200})\\"': "secret{}",
    _NAMED + r"'([^'\n]{4,200})'": "secret{}",
    _NAMED + r"`([^`\n]{4,200})`": "secret{}",
    _NAMED + r"""(?!\*\*\s)(?:\\?["'])?""" + _BARE + "{6,})": "secret{}",
    r"(?i:password|passwd|_pass|_pw)=(?=\S{0,4}\d)" + _BARE + "{4,})": "secret{}",
    # In an address, a command, XML or a cookie.
    r"[?&](?i:key|sig|[\w-]{0,20}signature)=([\w%.~+/=-]{8,})": "secret{}",
    r"--(?:password|passwd|token|secret|api-key) (?![-<$\[]|[A-Z_]+\b|[a-z]{1,8}\b)"
    + _BARE
    + "{4,})": "secret{}",
    r"\bcurl\b[^\n]{0,300}? (?:-u|--user) \\?[\"']?[^\s:]{1,100}:" + _BARE + "{4,})": "secret{}",
    r"\b(?:mysql|mariadb)\w*\b[^\n]{0,300}? -p" + _BARE + "{4,})": "secret{}",
    r"<(?i:\w{0,20}(?:password|secret|token|api_?key))>([^<\s]{4,200})</": "secret{}",
    r"(?:(?i:cookie): |; )(?i:[\w.-]{0,30}(?:sess|sid|auth)[\w-]{0,20})=([\w%.~+/=-]{8,})": "secret{}",
    r"://(?![^\s/:@]*:\d+/)([^\s/:@\"]*:(?:[^\s/\"]+|[^\s@\"]{1,100}))@": "secret{}",
}
_NUMBERS = re.compile(
    _START + r"(?<![.-])(?:\+\d[\d ().-]{6,18}\d"  # An international telephone number.
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # National ones.
    r"|(?:0\d{2,4}[ -]|\(0\d{1,4}\) ?)\d{3,4}[ -]?\d{3,4}|0\d(?:[ .-]\d\d){4}"
    r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5}"  # A card of 15 digits.
    r"|\d{3}-\d\d-\d{4}"  # A social security number.
    r"|(?:[3-6]\d{3}|2[2-7]\d\d)(?:[ -]?\d{4}){3})(?![\w-])"  # A card.
)
_INLINE_FILE = re.compile(r"(data:([\w/+.;=-]*);base64,)([A-Za-z0-9+/=\s]*)|[A-Za-z0-9+/]{4000,}=*")
_TEXT_FILE = re.compile(r"text/|json|xml|yaml")
_NOT_TOKENS = ("ArtifactoryDetector", "BasicAuthDetector", "IPPublicDetector", "NpmDetector")
"""The rules of detect-secrets that match plain words, or the text around a secret."""
_BUILT_IN = [(re.compile(pattern), shape) for pattern, shape in _TEXTS.items()]
_NATIONAL_DIGITS = 9
_CARD_DIGITS = 15


class Redactor:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        """Each pattern hides its first group, or with no group all that it matches."""
        self._patterns = [*((_compiled(pattern), "Redacted{}") for pattern in patterns), *_BUILT_IN]
        self._tokens = _token_rules()

    def __call__(self, request: Request, reply: Reply) -> tuple[Request, Reply] | None:
        """None if the answer holds a private value that the prompt lacks, and no model could stand in for."""
        # Changing signed text would break its signature.
        origin = request.origin
        asked = [[*map(without_opaque, request.messages)], request.tools, origin and origin.fields]
        asked += [request.json_schema, dict(request.settings)]
        answer = [reply.text, [call.arguments for call in reply.tool_calls]]
        swaps = dict(self._find(asked))
        swap = _swapper(
            {value: shape.format(number) for number, (value, shape) in enumerate(swaps.items(), 1)}
        )
        if any(value not in swaps for value, _ in self._find(answer)):
            return None
        (messages, tools, fields, schema, settings), (text, arguments) = (
            _mapped(asked, swap),
            _mapped(answer, swap),
        )
        calls = [replace(call, arguments=new) for call, new in zip(reply.tool_calls, arguments, strict=True)]
        origin = origin and replace(origin, fields=fields)
        request = replace(
            request, messages=messages, tools=tools, json_schema=schema, settings=settings, origin=origin
        )
        return request, replace(reply, text=text, tool_calls=calls)

    def _find(self, value: Any) -> Iterator[tuple[str, str]]:
        texts: list[str] = []
        _mapped(value, lambda text: texts.append(text) or text)  # type: ignore[func-returns-value]
        for text in texts:
            for pattern, shape in self._patterns:
                for match in pattern.finditer(text):
                    if found := match[1] if pattern.groups else match[0]:
                        yield found.lower(), shape
            for match in (match for rule in self._tokens for match in rule.finditer(text)):
                if not re.search(r"[\s\"']", match[0]):
                    yield match[0].lower(), "secret{}"
            for match in _NUMBERS.finditer(text):
                # By its last digits, since an answer may write it with other spacing or a country's code.
                digits = re.sub(r"\D", "", match[0])
                digits = digits if len(digits) >= _CARD_DIGITS else digits[-_NATIONAL_DIGITS:]
                yield f"\0{digits}", f"555{{:0{max(len(digits) - 3, 1)}d}}"


def _token_rules() -> list[re.Pattern[str]]:
    """The formats of services' keys that detect-secrets keeps. Each matches to the end of its word."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    plugins: dict[str, Any] = get_mapping_from_secret_type_to_class()
    kept = (plugin() for plugin in plugins.values() if plugin.__name__ not in _NOT_TOKENS)
    rules = (rule for plugin in kept for rule in getattr(plugin, "denylist", ()))
    return [re.compile(rf"(?:{rule.pattern})[\w-]*", rule.flags) for rule in rules]


def _swapper(swaps: dict[str, str]) -> Callable[[str], str]:
    values = sorted(swaps, key=len, reverse=True)
    forms = [
        "[ ().-]{0,2}".join(value[1:]) + r"(?!\d)"
        if value.startswith("\0")
        else rf"(?:(?<![^\W_])|(?<=\\[nrt])|(?<= -p)){re.escape(value)}(?![^\W_])"
        if value.isascii() and value[0].isalnum() and value[-1].isalnum()
        else re.escape(value)
        for value in values
    ]
    pattern = re.compile("|".join(f"({form})" for form in forms), re.IGNORECASE)

    def stand_in(match: re.Match[str]) -> str:
        value = values[(match.lastindex or 1) - 1]
        if not value.startswith("\0"):
            return swaps[value]
        digits = iter(swaps[value])
        return re.sub(r"\d", lambda _: next(digits), match[0])

    return (lambda text: pattern.sub(stand_in, text)) if swaps else str


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            key: each if key in ("role", "type") and isinstance(each, str) else _mapped(each, change)
            for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [_mapped(each, change) for each in value]
    if not isinstance(value, str):
        return value
    if (file := _INLINE_FILE.fullmatch(value)) is None:
        return change(value)
    with contextlib.suppress(ValueError):  # Images and sound stay as they are.
        if _TEXT_FILE.search(file[2] or ""):
            text = change(base64.b64decode(file[3]).decode(errors="surrogateescape"))
            return file[1] + base64.b64encode(text.encode(errors="surrogateescape")).decode()
    return value


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise CallsiteError(
            f'--redact-pattern "{pattern}" is not a regular expression: {error}. Fix it.'
        ) from None
