"""Brokers in memory, for the simulator."""
