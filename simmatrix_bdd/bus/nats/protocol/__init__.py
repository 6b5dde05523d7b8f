"""NATS's subjects, wire format and reserved words. Pure, so that every layer may ask it."""
