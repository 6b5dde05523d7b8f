"""Looks inside an instance: at which line of its own code it is, and with a debugger."""
