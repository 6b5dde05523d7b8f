"""Virtual time, and the threads that take turns on it."""
