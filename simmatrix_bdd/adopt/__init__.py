"""The first ten minutes: a project to start from, a contract found by watching, and the graph as a picture."""
