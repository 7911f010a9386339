"""The five call sites of a home assistant."""

from callsite.packs.home.home import Home

__all__ = ["Home"]
