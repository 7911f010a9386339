"""Filling in the missing trials."""
