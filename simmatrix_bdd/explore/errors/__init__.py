"""What the claim `errors` has of its own: its points, its further right outcomes, and the account of a failure."""
