"""Keeping a tally and its results in the warehouse. docs/history.md describes the tables."""
