"""Reading `callsite.toml` and `routes.toml`."""
