"""Claims along the contract's journeys."""
