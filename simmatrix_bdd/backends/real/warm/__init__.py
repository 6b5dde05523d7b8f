"""Starting a Python agent as a fork of an interpreter that has imported its libraries already."""
