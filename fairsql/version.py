"""The version. It is a constant, since asking importlib.metadata would slow every start."""

VERSION = "0.2.0"
