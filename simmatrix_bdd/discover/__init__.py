"""`simmatrix discover`: runs a fleet of which little is known, and writes its contract."""
