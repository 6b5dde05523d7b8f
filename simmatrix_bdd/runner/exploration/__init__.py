"""`simmatrix explore`: its workers, what they find, and the files that this is written to."""
