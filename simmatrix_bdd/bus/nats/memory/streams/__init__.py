"""The streams of the in-memory JetStream."""
