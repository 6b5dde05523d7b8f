"""Trying a claim: finds the points at which to disturb an agent, and compares each run with undisturbed ones."""
