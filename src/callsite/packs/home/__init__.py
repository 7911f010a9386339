"""The five call sites of a home assistant."""
