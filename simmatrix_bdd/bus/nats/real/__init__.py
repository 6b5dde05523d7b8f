"""Real nats-server brokers, and the proxy through which each instance reaches its own."""
