"""Loopback ports, TCP relays and HTTP, with no knowledge of a fleet."""
