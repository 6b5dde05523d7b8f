"""The keys of a contract, one module for each section."""
