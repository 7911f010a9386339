"""End-to-end checks of a running system under several routings."""
