"""Draws scenarios that nobody wrote, judges them, and makes the failing ones small."""
