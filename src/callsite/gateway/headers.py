"""Which HTTP headers pass through the gateway."""

import contextlib
from collections.abc import Collection, Mapping
from functools import cache
from math import inf

from aiohttp import web
from yarl import URL

from callsite.models.privacy import without_secrets
from callsite.wire.base import Wire
from callsite.wire.registry import WIRES

_TRACING = ("traceparent", "tracestate", "baggage")
_TIMEOUTS = ("x-stainless-read-timeout", "x-stainless-timeout", "x-server-timeout")
"""Where the SDKs of OpenAI, Anthropic and Google put their timeout."""
_KEYS = frozenset({"authorization", *(wire.key_header for wire in WIRES if wire.key_header)})

_KEY_PARAMETERS = [wire.key_parameter for wire in WIRES if wire.key_parameter]
_OF_ONE_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "via"}
    | {"proxy-authorization", "proxy-authenticate", "proxy-connection", "http2-settings"}
    # Bodies are unpacked on the way through.
    | {"content-length", "content-encoding", "accept-encoding", "content-md5"}
)
_OF_THE_GATEWAY = frozenset({"host", "cookie", "origin", "referer", "forwarded", "x-real-ip", "content-type"})
_NOT_RELAYED = _OF_ONE_HOP | _OF_THE_GATEWAY
_OUR_PREFIXES = ("x-callsite", "x-forwarded-", "sec-")
_OF_THE_UPSTREAM = _OF_ONE_HOP | {"date", "server", "set-cookie", "alt-svc", "strict-transport-security"}


def client_headers(request: web.Request) -> tuple[dict[str, str], dict[str, str]]:
    """Those that hold the client's key, and all else that it meant for its provider, by lower-case name."""
    keys: dict[str, str] = {}
    others: dict[str, str] = {}
    for name, value in request.headers.items():
        name = name.lower()
        if name in _NOT_RELAYED or name.startswith(_OUR_PREFIXES) or not (value and is_plain(value)):
            continue
        found = keys if name in _KEYS else others
        found[name] = f"{found[name]},{value}" if name in found else value
    return keys, others


def stated_patience(headers: Mapping[str, str]) -> float:
    """The seconds after which the client says that it gives up."""
    for name in _TIMEOUTS:
        if name in headers:
            with contextlib.suppress(ValueError):
                return seconds if (seconds := float(headers[name])) > 0 else inf
    return inf


@cache
def common_headers(wire: Wire) -> frozenset[str]:
    """Those that any server of the client's protocol may have."""
    return frozenset(name.lower() for name in (*wire.relayed_headers, *_TRACING))


def end_to_end(headers: Mapping[str, str], keys: Collection[str]) -> dict[str, str]:
    """Those of an upstream's response headers that are about the reply. Who may read it is ours to say.

    A redirect repeats the query, and so any `keys` that the base_url holds.
    """
    return {
        name: without_secrets(value, keys) if "=" in value else value
        for name, value in headers.items()
        if name.lower() not in _OF_THE_UPSTREAM and not name.lower().startswith("access-control-")
        if is_plain(value)
    }


def without_key(request: web.Request) -> URL:
    url = request.rel_url
    return url.without_query_params(*_KEY_PARAMETERS) if url.raw_query_string else url


def is_plain(value: str) -> bool:
    return value.isascii() and value.isprintable()
