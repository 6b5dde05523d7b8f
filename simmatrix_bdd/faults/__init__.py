"""All that the harness does to disturb a fleet. Each fault is one short file, with its step and what it does.

`chaos/` has those that `faults:` lists and that chaos draws. `troubles/` has those that claims are made of.
"""
