"""One typed description of a run: who is up, what happens, and how that reads as Gherkin. Pure."""
