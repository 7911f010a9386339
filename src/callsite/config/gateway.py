"""The `[gateway]` table."""

from typing import Annotated

from pydantic import Field

from callsite.config.toml import Section
from callsite.config.traffic import RecordSection, ShadowSection


class GatewaySection(Section):
    daily_budget: Annotated[float, Field(ge=0)] | None = None
    """Dollars a day, after which only models with no price by the token are called."""
    max_body_mb: Annotated[float, Field(gt=0)] = 32.0
    allowed_origins: list[str] = []  # noqa: RUF012 - pydantic copies defaults
    drain_seconds: Annotated[float, Field(ge=0)] = 30.0
    record: RecordSection = Field(default_factory=RecordSection)
    shadow: dict[str, ShadowSection] = {}  # noqa: RUF012
