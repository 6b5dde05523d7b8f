"""Rows, cases, the frontier and the oracle. Pure: nothing here starts, reads or writes anything."""
