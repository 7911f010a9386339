"""The `netbox` pack: questions that a model answers with read-only tools over a NetBox inventory."""
