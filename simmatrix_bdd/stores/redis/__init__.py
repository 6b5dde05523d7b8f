"""Redis and Valkey: their protocol, their keys as a table, and their expiry by a virtual clock."""
