"""The worker processes of a run, and how work is handed to them."""
