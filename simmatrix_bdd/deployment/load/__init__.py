"""Keeps a loaded machine from deciding a verdict."""
