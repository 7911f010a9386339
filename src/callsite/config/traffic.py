"""The `[gateway.record]` and `[gateway.shadow.SITE]` tables."""

from typing import Annotated

from pydantic import Field

from callsite.config.toml import Section


class RecordSection(Section):
    max_mb: Annotated[float, Field(gt=0)] = 500.0
    """Recording stops when traffic.db reaches this size. Counting goes on."""


class ShadowSection(Section):
    model: str
    share: Annotated[float, Field(gt=0, le=1)] = 0.1
    margin: Annotated[float, Field(gt=0, lt=100)] = 5.0
    """How many calls in a hundred may disagree."""
    concurrency: Annotated[int, Field(gt=0)] = 2
    scorer: str | None = None
    """In place of the site's own."""
