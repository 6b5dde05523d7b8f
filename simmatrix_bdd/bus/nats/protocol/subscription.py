"""A subscription of an instance, as its broker reports it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Subscription:
    subject: str
    queue: str = ""
    durable: bool = False
    """The subject is the filter of a JetStream consumer that the instance is reading from."""
