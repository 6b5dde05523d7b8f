"""What instances write to stdout and stderr, and how it is searched and shown."""
