"""All that knows NATS: its protocol, brokers in memory, real brokers, and what works on both."""
