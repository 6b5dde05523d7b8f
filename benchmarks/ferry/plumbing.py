"""What the ferry line's agents share: the store, the bus, and trying again."""

import asyncio
import json
import logging
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import aiohttp
import nats
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig

Record = dict[str, Any]


class TooEarly(Exception):
    """An event has overtaken one that must be handled first."""


PASSING = (sqlite3.OperationalError, nats.errors.Error, aiohttp.ClientError, TimeoutError, TooEarly)


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Takes the write lock first, so that what is read inside stays true until the commit."""
    with closing(sqlite3.connect(os.environ["DATABASE"], timeout=2, isolation_level=None)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


def read(query: str, *values: object) -> list[sqlite3.Row]:
    with closing(sqlite3.connect(os.environ["DATABASE"], timeout=2)) as db:
        db.row_factory = sqlite3.Row
        return db.execute(query, values).fetchall()


def backoff(failures: int) -> int:
    return 2 ** min(failures - 1, 6)


async def connect() -> nats.NATS:
    async def warn(error: Exception) -> None:
        logging.warning("trouble on the bus: %r", error)

    url = os.environ["NATS_URL"]
    return await nats.connect(url, error_cb=warn, max_reconnect_attempts=-1, reconnect_time_wait=5, ping_interval=600)


async def keep_up(chore: Callable[[], Awaitable[float | None]], news: asyncio.Event) -> None:
    """Does a chore at the start, on news, and after as many seconds as it returns."""
    failures = 0
    while True:
        news.clear()
        try:
            pause, failures = await chore(), 0
        except PASSING as error:
            logging.warning("a chore has to wait: %r", error)
            failures += 1
            pause = backoff(failures)
        with suppress(TimeoutError):
            await asyncio.wait_for(news.wait(), pause)


async def follow_bookings(name: str, handle: Callable[[Record], Awaitable[None]]) -> None:
    """Hands over each event of each booking at least once, in any order."""

    async def deliver(message: Msg) -> None:
        try:
            await handle(json.loads(message.data))
        except PASSING as error:
            logging.warning("an event has to wait: %r", error)
            await message.nak(delay=backoff(message.metadata.num_delivered))
        except Exception:
            logging.exception("an event cannot be handled")
            await message.term()
        else:
            await message.ack()

    bus, config = await connect(), ConsumerConfig(ack_wait=10)
    await bus.jetstream().subscribe("bookings.*.*", queue=name, config=config, cb=deliver, manual_ack=True)
    await asyncio.Event().wait()
