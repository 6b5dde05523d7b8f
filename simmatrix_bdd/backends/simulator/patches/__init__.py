"""What stands in for the standard library while an instance has its turn."""
