"""The live part of a report."""
