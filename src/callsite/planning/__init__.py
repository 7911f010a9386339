"""Choosing a model for each site."""
