"""A synchronous facade over nats-py: one thread runs its event loop, and another the callbacks."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import nats


class Bus:
    def __init__(self, url):
        self._loop, self._callbacks = asyncio.new_event_loop(), ThreadPoolExecutor(1)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._await(nats.connect(url))

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def publish(self, subject, value):
        self._await(self._client.publish(subject, json.dumps(value).encode()))

    def subscribe(self, subject, callback):
        async def on_message(message):
            self._callbacks.submit(callback, json.loads(message.data))

        with suppress(nats.errors.Error):  # the last value is a nicety, and there may be no JetStream
            self._await(self._client.jetstream().key_value("last-values"))
        self._await(self._client.subscribe(subject, cb=on_message))
