"""Expressions, the pipeline of steps, and their text. Nothing here knows of fairness."""
