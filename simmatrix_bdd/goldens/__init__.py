"""Golden traces: what a scenario put on the bus and asked the model, kept in a file and compared with later runs."""

from .golden import match_golden

__all__ = ["match_golden"]
