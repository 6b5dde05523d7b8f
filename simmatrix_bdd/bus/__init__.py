"""The message bus. NATS is the only one."""
