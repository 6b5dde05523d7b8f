"""Carrying out the troubles of `survives`."""
