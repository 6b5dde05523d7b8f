"""The ports, brokers and servers of a simulated case, and the connections to them."""
