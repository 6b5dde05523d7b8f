"""simmatrix-bdd."""
