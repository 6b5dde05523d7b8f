"""Verdicts on a history. Pure: nothing here starts, waits for or changes a fleet."""
