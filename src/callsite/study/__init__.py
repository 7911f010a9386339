"""Joining a config, its cases and the store into sites and scored results."""
