"""What the services share: a store of their own, and the stream.

JetStream delivers at least once. So a handler commits, then publishes, then acknowledges, and is safe to repeat:
its rows have natural keys, and its messages have ids by which the stream drops a second copy.
"""

import asyncio
import json
import logging
import os
import signal
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any

import nats
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig
from nats.js.errors import NoStreamResponseError

Event = dict[str, Any]
Handler = Callable[["Bus", Event], Awaitable[None]]


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Holds the write lock from the start, so instances take turns. Do not await inside it."""
    with closing(sqlite3.connect(os.environ["DATABASE"], timeout=10)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


class Bus:
    def __init__(self, client: nats.NATS) -> None:
        self._stream = client.jetstream()

    async def publish(self, what: str, event: Event) -> None:
        """Returns once the stream has the event."""
        subject = f"orders.{event['order']}.{what}"
        headers = {"Nats-Msg-Id": f"{subject}.{event.get('line', 0)}"}
        while True:
            try:
                await self._stream.publish(subject, json.dumps(event).encode(), timeout=2, headers=headers)
                return
            except (nats.errors.TimeoutError, NoStreamResponseError):
                logging.warning("the stream has not taken %s yet", subject)
                await asyncio.sleep(1)

    async def consume(self, service: str, what: str, handler: Handler) -> None:
        """The instances of a service share one durable consumer. If the handler raises, the event is handed back."""

        async def deliver(message: Msg) -> None:
            try:
                event = json.loads(message.data)
            except ValueError:
                logging.warning("dropped a message on %s that is not JSON", message.subject)
                await message.term()
                return
            try:
                await handler(self, event)
            except Exception:
                logging.exception("could not handle a message on %s", message.subject)
                await message.nak(delay=0.5)
                return
            await message.ack()

        # Instances that start together all create the consumer, so they have to ask for the same inbox.
        name = f"{service}-{what}"
        config = ConsumerConfig(deliver_subject=f"_INBOX.{name}", ack_wait=10)
        await self._stream.subscribe(
            f"orders.*.{what}", queue=name, stream="ORDERS", config=config, cb=deliver, manual_ack=True
        )


@asynccontextmanager
async def connect(service: str, **handlers: Handler) -> AsyncIterator[Bus]:
    """Each keyword names an event. Work in hand is finished on the way out."""
    client = await nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1)
    bus = Bus(client)
    for what, handler in handlers.items():
        await bus.consume(service, what, handler)
    yield bus
    await client.drain()


async def run(service: str, **handlers: Handler) -> None:
    """Serve until SIGTERM."""
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    async with connect(service, **handlers):
        await stopping.wait()
