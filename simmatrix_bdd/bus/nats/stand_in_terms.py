"""What the harness and a stand-in agree on. The stand-in itself imports nats-py, which is slow to load."""

MAIN = f"{__package__}.stand_in:main"
SCRIPT = "SIMMATRIX_STAND_IN"
SEQ_BLOCK = 10_000
PLAYING = "simmatrix plays this agent"
"""What it prints once it is subscribed, in place of the real agent's `ready_log`."""
