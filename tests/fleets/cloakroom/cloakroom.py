"""A counter that asks a rack at its port and keeps a tally in a bucket, and an enquiry desk that only answers.

STYLE says how they handle errors. It needs only nats-py.
"""

import asyncio
import json
import os
import sqlite3
import sys
import urllib.error
import urllib.request
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nats
from nats.js.errors import KeyNotFoundError

STYLE = os.environ["STYLE"]


def store(sql, *values):
    with closing(sqlite3.connect(os.environ["DB"], timeout=0.5)) as db, db:
        return db.execute(sql, values).fetchall()


class Rack(BaseHTTPRequestHandler):
    def do_POST(self):
        coat, status = self.rfile.read(int(self.headers["Content-Length"])).decode(), 201
        try:
            if STYLE == "rack hangs a coat twice" or not store("SELECT 1 FROM coats WHERE id = ?", coat):
                store("INSERT INTO coats VALUES (?, 'coat')", coat)
        except sqlite3.OperationalError:
            status = 201 if STYLE == "rack hides its error" else 503
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


def rack():
    ThreadingHTTPServer(("0.0.0.0", int(os.environ["PORT"])), Rack).serve_forever()


def hang(coat):
    timeout = None if STYLE == "no timeout" else 1
    for _ in range(2):
        try:
            return urllib.request.urlopen(f"http://{os.environ['RACK']}/coats", coat, timeout).close()
        except urllib.error.HTTPError as error:
            error.close()
            if STYLE == "gives up":
                return None
        except OSError as error:
            if STYLE == "gives up" and isinstance(getattr(error, "reason", None), ConnectionRefusedError):
                return None


async def tally(bucket, coat):
    """The bucket has the ids, so that a repeat can be told."""
    coats = []
    with suppress(KeyNotFoundError):
        coats = json.loads((await bucket.get("coats")).value)
    if coat not in coats or STYLE == "tallies twice":
        await bucket.put("coats", json.dumps([*coats, coat]).encode())


async def serve(subject, handle):
    bus = await nats.connect(os.environ["BUS"])

    async def receive(message):
        await handle(bus, message)

    await bus.subscribe(subject, cb=receive)
    await asyncio.Event().wait()


async def counter():
    async def take(_, message):
        await asyncio.to_thread(hang, json.loads(message.data)["id"].encode())

    await serve("coat", take)


async def clerk():
    async def count(bus, message):
        bucket = await bus.jetstream(timeout=1).key_value("tally")
        for _ in range(2):
            with suppress(nats.errors.Error):
                return await tally(bucket, json.loads(message.data)["id"])

    await serve("coat", count)


async def enquiries():
    async def answer(bus, message):
        try:
            reply = {"hours": (await bus.request("hours", timeout=1)).data.decode()}
        except nats.errors.Error:
            if STYLE == "stays silent":
                raise
            reply = {"hours": "closed"} if STYLE == "makes an answer up" else {"error": "ask again"}
        await message.respond(json.dumps(reply).encode())

    await serve("enquiry", answer)


async def hours():
    await serve("hours", lambda _, message: message.respond(b"9 to 5"))


if __name__ == "__main__":
    rack() if sys.argv[1] == "rack" else asyncio.run(counter())
