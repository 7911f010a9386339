"""Trials and scores on disk, in `.callsite/`."""
