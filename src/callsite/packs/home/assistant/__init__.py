"""A home assistant that runs on the pack's five call sites."""
