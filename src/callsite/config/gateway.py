"""The `[gateway]` table, and the tables inside it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from callsite.config.toml import Section


def _check_state(url: str) -> str:
    if not re.match(r"rediss?://|unix://|\$\{\w+\}$", url):  # It is not quoted, as it may hold a password.
        raise ValueError(
            'not an address. Write it like "redis://:${REDIS_PASSWORD}@host:6379/0", for Valkey too.'
        )
    return url


class RecordSection(Section):
    max_mb: Annotated[float, Field(gt=0)] = 500.0
    """The size of traffic.db, which its sites share. Calls are still counted beyond it."""
    keep_days: Annotated[float, Field(gt=0)] | None = None
    """Older recordings are deleted."""


class ShadowSection(Section):
    model: str
    share: Annotated[float, Field(gt=0, le=1)] = 0.1
    margin: Annotated[float, Field(gt=0, lt=100)] = 5.0
    """The points of agreement that the candidate may lose against the served model's own second answer."""
    concurrency: Annotated[int, Field(gt=0)] = 2
    scorer: str | None = None
    """Overrides the site's scorer."""


class AuditSection(Section):
    share: Annotated[float, Field(ge=0, le=1)] = 0.02
    """Of a route's calls, while nothing seems wrong. 0 turns audits off."""
    concurrency: Annotated[int, Field(gt=0)] = 8
    """For each site."""


class AutoSection(Section):
    share: Annotated[float, Field(gt=0, le=1)] = 0.25
    concurrency: Annotated[int, Field(gt=0)] = 4
    candidates: Annotated[int, Field(gt=0)] = 3
    """How many are shadowed at one site at a time."""
    most_calls: Annotated[int, Field(gt=0)] = 5000
    """A candidate that is not proven after this many is given up."""


class GatewaySection(Section):
    daily_budget: Annotated[float, Field(ge=0)] | None = None
    """Dollars a day, after which only models without a per-token price are called."""
    max_body_mb: Annotated[float, Field(gt=0)] = 32.0
    allowed_origins: list[str] = []  # noqa: RUF012 - pydantic copies defaults
    drain_seconds: Annotated[float, Field(ge=0)] = 30.0
    state: Annotated[str, AfterValidator(_check_state)] | None = None
    """The Redis or Valkey server that gateways on several machines share."""
    record: RecordSection = Field(default_factory=RecordSection)
    audit: AuditSection = Field(default_factory=AuditSection)
    auto: AutoSection = Field(default_factory=AutoSection)
    shadow: dict[str, ShadowSection] = {}  # noqa: RUF012
