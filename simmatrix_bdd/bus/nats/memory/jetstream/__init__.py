"""JetStream in the in-memory brokers, as a single nats-server 2.10.27 behaves, oddities included.

What it does not model raises `Unsupported`, which ends the case without a verdict.
"""
