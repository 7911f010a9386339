"""One observed call."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from callsite.core.chat import Reply, Request

FoundBy: TypeAlias = Literal["header", "model", "prompt", "cases", "path"]

HUNG_UP = 499
UNKNOWN_SERVER = "(unknown server)"
"""Begins `beside` for a traced call to a server that only the user can name. Its host follows, if known."""


@dataclass(frozen=True, kw_only=True, slots=True)
class CallRecord:
    """Discovery and cases read only these. It holds no protocol's body, and no credential."""

    time: float
    """When the request came, in seconds since the epoch."""
    request: Request
    reply: Reply
    """As the client got it. For a call that failed, its outcome and the error."""
    size: int = 0
    """Of the request, in bytes."""
    site: str | None = None
    found_by: FoundBy | None = None
    asked: str | None = None
    """The model's name as the client sent it."""
    own: str | None = None
    """The model that this name means: its name in the config, or else `provider:name`."""
    beside: str | None = None
    """If the config lacks `own`: a model that it has on the same server, or else the server's address."""
    model: str | None = None
    """The stage (`model` or `model+variant`) that answered, or failed last. None if none was asked."""
    cause: str | None = None
    """The code of the error that the client got, or else why the route's first stage did not answer."""
    status: int = 200
    """200 only for a whole answer that the client got. 499 if it hung up, 502 for a stream that broke."""
    superseded: bool = False
    """It may have been billed, and then another attempt was made. It counts as spend, and not as a call."""
    cost: float | None = None
    label: str | None = None
    """What the application's traces call it."""
    response_id: str | None = None
    """The provider's id for the reply, where the client got that."""
