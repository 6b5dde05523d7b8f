"""`discover --update`: the least change that makes a written contract say what the code does."""
