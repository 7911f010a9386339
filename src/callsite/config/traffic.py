"""The `[gateway.record]` and `[gateway.shadow.SITE]` tables."""

from callsite.config.toml import Section


class RecordSection(Section):
    pass


class ShadowSection(Section):
    pass
