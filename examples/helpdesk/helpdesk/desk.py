"""What the agents share: settings, the database, and the round of taking a job and handing on its result."""

import asyncio
import json
import os
import signal
import sqlite3
import uuid
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

import nats
from nats.aio.msg import Msg

MODEL_URL = os.environ["MODEL_URL"]
MODEL_KEY = os.environ["MODEL_KEY"]
MODEL_TIMEOUT = float(os.environ["MODEL_TIMEOUT"])

Job = dict[str, Any]


def sql(statement: str, *values: object) -> list[tuple[Any, ...]]:
    with closing(sqlite3.connect(os.environ["DATABASE"], timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


async def work(takes: str, makes: str, think: Callable[[Job], Awaitable[str]]) -> None:
    """Until SIGTERM: for each job on helpdesk.<takes>, store what `think` says and publish it on helpdesk.<makes>."""

    async def on_job(message: Msg) -> None:
        job = json.loads(message.data)
        identity, ticket, text = str(uuid.uuid4()), job.get("ticket", job["id"]), await think(job)
        sql("INSERT INTO work VALUES (?, ?, ?, ?, ?, ?)", identity, makes, ticket, job["id"], job["customer"], text)
        result = job | {"id": identity, "ticket": ticket, makes: text}
        await bus.publish(f"helpdesk.{makes}", json.dumps(result).encode())

    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    bus = await nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1)
    await bus.subscribe(f"helpdesk.{takes}", cb=on_job)
    await stopping.wait()
    await bus.drain()
