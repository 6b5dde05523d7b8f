"""What a contract's flow implies: the oracle, its expectations, the frontier and the matrix. Pure."""
