"""`simmatrix run`: real behave in worker processes, fed a chunk of scenarios at a time."""
