"""What the agents share: a connection, a heartbeat, JSON messages and an orderly stop."""

import asyncio
import json
import logging
import signal
from collections.abc import Awaitable, Callable
from typing import Any

import nats
from nats.aio.msg import Msg

from . import settings

Event = dict[str, Any]
log = logging.getLogger("aviary")


class Service:
    def __init__(self) -> None:
        self.bus = nats.NATS()

    async def publish(self, subject: str, event: Event) -> None:
        await self.bus.publish(subject, json.dumps(event).encode())

    async def run(
        self,
        subject: str,
        handle: Callable[[Event], Awaitable[None]],
        before_exit: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Handle the events on `subject` until SIGTERM."""

        async def on_message(message: Msg) -> None:
            try:
                await handle(json.loads(message.data))
            except (ValueError, KeyError, TypeError) as error:
                log.warning("ignored a message on %s: %r", message.subject, error)

        stopping = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
        await self.bus.connect(settings.NATS_URL, name=settings.INSTANCE_ID, max_reconnect_attempts=-1)
        subscription = await self.bus.subscribe(subject, cb=on_message)
        heartbeat = asyncio.create_task(self._beat())
        await stopping.wait()
        heartbeat.cancel()
        await subscription.drain()
        if before_exit:
            await before_exit()
        await self.bus.close()

    async def _beat(self) -> None:
        while True:
            await self.publish(f"aviary.health.{settings.INSTANCE_ID}", {"status": "up"})
            await asyncio.sleep(settings.HEARTBEAT_SECONDS)
