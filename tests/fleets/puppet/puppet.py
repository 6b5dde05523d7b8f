"""A plain nats-py agent that does what it is told on `do.<instance>`, and prints what it hears."""

import asyncio
import json
import os
import signal
import socket
import sqlite3
import sys
import urllib.request
from contextlib import closing
from pathlib import Path

import nats

ME = os.environ["ME"]


def store(text):
    if os.environ["DB_URL"].startswith("postgres"):
        import psycopg

        with psycopg.connect(os.environ["DB_URL"]) as db:
            db.execute("INSERT INTO notes (uid) VALUES (%s)", [text])
    else:
        with closing(sqlite3.connect(os.environ["DB"], timeout=30)) as db, db:
            db.execute("INSERT INTO notes (uid) VALUES (?)", [text])


class Puppet:
    def __init__(self, bus):
        self.bus = bus
        self.status = asyncio.get_running_loop().create_future()

    async def hear(self, message):
        print(f"heard {message.subject} {message.data[:80].decode(errors='replace')}")

    async def obey(self, message):
        number, order, *arguments = json.loads(message.data)
        try:
            result = await getattr(self, order)(*arguments)
        except Exception as error:
            result = type(error).__name__
        print(f"done {number} {json.dumps(result)}")

    async def publish(self, subject, text, times=1, headers=None):
        await self.bus.publish(subject, text.encode("latin-1") * times, headers=headers)

    async def subscribe(self, subject, queue=""):
        await self.bus.subscribe(subject, queue, self.hear)

    async def request(self, subject):
        return (await self.bus.request(subject, timeout=20)).data.decode()

    async def look_up(self, bucket):
        await self.bus.jetstream(timeout=20).key_value(bucket)

    async def flood(self, megabytes):
        for _ in range(megabytes * 10):
            sys.stdout.write(("x" * 99 + "\n") * 1000)

    async def store(self, text):
        store(text)

    async def scribble(self):
        """Commit pairs of rows for ever, on one open connection."""

        async def write():
            db = sqlite3.connect(os.environ["DB"], timeout=30)
            db.executescript("PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20")
            while True:
                with db:
                    db.execute("INSERT INTO notes (uid) VALUES (hex(randomblob(200)))")
                    db.execute("INSERT INTO verdicts VALUES ('pair')")
                await asyncio.sleep(0.005)

        self.writer = asyncio.create_task(write())

    async def write(self, path, text):
        Path(os.path.expandvars(path)).write_text(text)

    async def hold_open(self, path):
        os.open(path, os.O_WRONLY)

    async def read(self, path):
        return Path(os.path.expandvars(path)).read_text()

    async def variable(self, name):
        return os.environ.get(name)

    async def fetch(self, url):
        with urllib.request.urlopen(os.path.expandvars(url), timeout=10) as answer:
            return answer.read().decode()

    async def greeting(self, host, port):
        """The first word of whatever listens there."""
        with socket.create_connection((host, port), timeout=20) as connection:
            return connection.recv(4).decode()

    async def echo(self, port):
        """Answer each caller, once it has said all, with this instance's name and what it said."""

        async def answer(reader, writer):
            writer.write(ME.encode() + await reader.read())
            writer.close()

        self.server = await asyncio.start_server(answer, "0.0.0.0", port)

    async def on_sigterm(self, status):
        def handle():
            print("got SIGTERM")
            if status is not None:
                self.status.set_result(status)

        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, handle)

    async def exit(self, status):
        self.status.set_result(status)

    async def consume(self, how):
        stream = self.bus.jetstream()
        await stream.add_stream(name="JOBS", subjects=["jobs.>"])
        if how == "push":
            await stream.subscribe("jobs.new", durable="worker", cb=self.hear)
        else:
            self.puller = asyncio.create_task(self.pull(await stream.pull_subscribe("jobs.new", "worker")))

    async def enqueue(self, job):
        return (await self.bus.jetstream().publish("jobs.new", job.encode())).stream

    async def pull(self, subscription):
        while True:
            try:
                for message in await subscription.fetch(timeout=0.5):
                    await self.hear(message)
                    await message.ack()
            except (TimeoutError, nats.errors.Error):
                await asyncio.sleep(0.05)


async def main():
    print(f"{ME} starts", file=sys.stderr)
    bus = await nats.connect(os.environ["BUS"], reconnect_time_wait=0.2, max_reconnect_attempts=-1)
    puppet = Puppet(bus)
    await bus.subscribe("news", cb=puppet.hear)
    await bus.subscribe(f"do.{ME}", cb=puppet.obey)
    status = await puppet.status
    await bus.close()
    sys.exit(status)
