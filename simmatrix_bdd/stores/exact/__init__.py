"""Exact decimal arithmetic for SQL that runs in SQLite, which by itself has only integers and binary floats.

`numbers` says how an exact number is held in a value of SQLite's. `functions` computes with such values, and `rewrite`
turns a query's operators into calls of those functions.
"""
