"""What an agent that coverage.py measures finds first on its path."""
