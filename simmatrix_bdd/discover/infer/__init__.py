"""From what was observed to the keys of a contract."""
