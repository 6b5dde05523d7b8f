"""The consumers of the in-memory JetStream."""
