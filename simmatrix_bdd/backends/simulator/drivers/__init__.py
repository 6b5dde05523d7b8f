"""Database drivers as an instance meets them: their locks wait on virtual time, and commits are seen."""
