"""Makes one interpreter look like a process of its own to each instance."""
