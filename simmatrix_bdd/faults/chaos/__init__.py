"""The faults that `faults:` lists and that chaos draws. Each file has the name of its fault."""
