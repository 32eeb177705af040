"""The operators that turn a tally into results. Each takes a plan and a relation, and gives one.

An operator that does not apply to a question leaves its columns as neutral constants, so the later
ones read the same columns whatever the question is. `sql/derivation.py` puts them in order.
"""
