"""What libraries do in C, where the substitutes for the standard library do not see it."""
