"""The user's Compose files, and what a run makes of them."""
