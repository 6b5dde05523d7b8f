"""A stand-in: an ordinary NATS agent that plays a part from the contract. It never writes to the database."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import os
import signal
import time
import uuid
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js.api import DeliverPolicy
from nats.js.errors import APIError, NotFoundError

from ...contract.payloads import fresh_values, make_payload
from ...contract.placeholders import fill_json, fill_text
from .stand_in_terms import PLAYING, SCRIPT, SEQ_BLOCK


class StandInAgent:
    def __init__(self, script: dict[str, Any]) -> None:
        self.script = script
        self.bus = Client()
        self.sent = 0
        self.marks: set[str] = set()

    def values(self, message: Msg) -> dict[str, Any]:
        try:
            received = json.loads(message.data)
        except ValueError:
            received = message.data.decode(errors="replace")
        return {**self.script["values"], "env": os.environ, "input": received}

    def payload(self, message: Msg) -> bytes:
        self.sent += 1
        if self.sent >= SEQ_BLOCK:
            raise OverflowError(f"a stand-in sends fewer than {SEQ_BLOCK:,} messages in a case")
        seq = self.script["seq"] + self.sent
        fresh = fresh_values(str(uuid.uuid4()), seq, datetime.now(UTC))
        return make_payload(self.script["payload"], self.values(message) | fresh)

    def drops(self, message: Msg) -> bool:
        verdict = fill_json(self.script["drops"] or False, self.values(message))
        if not isinstance(verdict, bool):
            raise TypeError(f"drops gave {verdict!r}; wanted one expression that is true or false")
        return verdict

    def triggers(self, index: int, entry: str, message: Msg) -> bool:
        handler = self.script["handlers"][index]
        if handler["trigger"] == "each" and not (handler["after"] or handler["limit"]):
            return True
        origin = f"{index} {fill_text(self.script['origin'], self.values(message))}"
        if handler["trigger"] == "all" and not self.is_first_to_mark(f"{origin} heard {entry}"):
            return False
        number = next(n for n in itertools.count(1) if self.is_first_to_mark(f"{origin} input {n}"))
        if handler["limit"]:
            return bool(number <= handler["limit"])
        return bool(number == (handler["after"] or (len(handler["consumes"]) if handler["trigger"] == "all" else 1)))

    def is_first_to_mark(self, mark: str) -> bool:
        """Instances that share their state do so by folders, each of which only one of them can make."""
        if not self.script["shared_state"]:
            is_new = mark not in self.marks
            self.marks.add(mark)
            return is_new
        values = self.script["values"]
        name = hashlib.sha256(f"{values['agent']} {mark}".encode()).hexdigest()
        try:
            Path(values["case_dir"], ".stand-ins", name).mkdir(parents=True)
        except FileExistsError:
            return False
        return True

    async def answered(self, subjects: list[str], message: Msg) -> bool:
        try:
            for subject in subjects:
                await self.bus.request(subject, message.data, timeout=self.script["patience"])
        except (NoRespondersError, TimeoutError):
            return False
        return True

    async def handle(self, index: int, entry: str, message: Msg) -> None:
        handler = self.script["handlers"][index]
        if handler["acts"] and not self.drops(message) and self.triggers(index, entry, message):
            await self.act(handler, message)

    async def serve(self, handler: dict[str, Any], message: Msg) -> None:
        is_idle = not handler["acts"] or self.drops(message)
        if message.reply and (is_idle or await self.act(handler, message)):
            await self.bus.publish(message.reply, self.payload(message))

    async def act(self, handler: dict[str, Any], message: Msg) -> bool:
        is_met = await self.answered(handler["needs"], message)
        for subject in handler["produces" if is_met else "otherwise"]:
            tokens = [uuid.uuid4().hex if token == "*" else token for token in subject.split(".")]
            await self.bus.publish(".".join(tokens), self.payload(message))
        return is_met

    async def consume(self, name: str, entry: str, callback: Any) -> None:
        """Read through a durable consumer. The stream is another agent's to make, unless none does."""
        stream = self.bus.jetstream()
        deadline = time.monotonic() + (0 if self.script["all_played"] else self.script["patience"])
        while time.monotonic() < deadline:
            try:
                await stream.find_stream_name_by_subject(entry)
                break
            except NotFoundError:
                await asyncio.sleep(0.05)
        else:
            with contextlib.suppress(APIError):  # another stand-in has just made one
                await stream.add_stream(name=name, subjects=[entry])
        await stream.subscribe(entry, queue=name, durable=name, cb=callback, deliver_policy=DeliverPolicy.NEW)

    async def run(self) -> None:
        ended: asyncio.Queue[Exception | None] = asyncio.Queue()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ended.put_nowait, None)

        async def reporting(callback: Any, message: Msg) -> None:
            try:
                await callback(message)
            except Exception as error:
                print(f"the stand-in could not play a message on {message.subject}: {error}")

        values = self.script["values"]
        queue = values["agent"].replace(".", "_") if self.script["queue"] else ""
        await self.bus.connect(values["nats_url"], name=values["instance"], max_reconnect_attempts=-1)
        for index, handler in enumerate(self.script["handlers"]):
            for number, entry in enumerate(handler["consumes"]):
                callback = partial(reporting, partial(self.handle, index, entry))
                if self.script["durable"]:
                    await self.consume(f"{values['agent'].replace('.', '_')}-{index}-{number}", entry, callback)
                else:
                    await self.bus.subscribe(entry, queue=queue and f"{queue}-{index}", cb=callback)
            if handler["serves"]:
                callback = partial(reporting, partial(self.serve, handler))
                await self.bus.subscribe(handler["serves"], queue=queue, cb=callback)
        for pattern in self.script["overhears"]:
            await self.bus.subscribe(pattern, cb=partial(asyncio.sleep, 0))
        print(PLAYING)
        await ended.get()
        await self.bus.drain()


async def main() -> None:
    await StandInAgent(json.loads(os.environ[SCRIPT])).run()
