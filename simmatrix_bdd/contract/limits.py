"""Bounds on a contract, far above real use, so that a runaway file is refused at once."""

FILE_BYTES = 256 * 1024
NESTING = 32
VALUES = 15_000  # keys and values, with every alias expanded
AGENTS = 200
INSTANCES = 500  # of one agent
HOSTS = 200
MESSAGES = 100_000  # that follow from one event

# What `*` and `**` may make in a placeholder.
REPEATED_ITEMS = 20_000_000
NUMBER_BITS = 16_384
