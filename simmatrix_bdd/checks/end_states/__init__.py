"""Comparing the end state of a troubled run with that of undisturbed ones."""
