"""A plain nats-py agent that asks a model, if it has one, and reports all that differs from run to run."""

import asyncio
import json
import os
import sqlite3
import tempfile
import time
import urllib.request
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import nats

ENV = os.environ
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(question):
    """Tries twice."""
    body = {"model": "small", "messages": [{"role": "system", "content": "You sort mail."}, {"content": question}]}
    for _ in range(2):
        try:
            url, timeout = f"{ENV['MODEL']}/v1/chat/completions", float(ENV.get("PATIENCE", 30))
            with DIRECT.open(url, json.dumps(body).encode(), timeout) as response:
                message = json.load(response)["choices"][0]["message"]
                return message["content"] or json.dumps(message["tool_calls"][0]["function"])
        except (OSError, ValueError) as error:
            trouble = type(error).__name__
    return trouble


async def main():
    async def on_signal(message):
        cause, identity = json.loads(message.data), str(uuid.uuid4())
        if ENV.get("PUBLISH_FIRST"):
            await bus.publish("news", b"{}")
            await bus.flush()
        answer = ask(f"Letter {cause['id']}, café") if "MODEL" in ENV else "unasked"
        diary = Path(ENV["FILES"], "diary.txt")
        with diary.open("a") as lines:
            lines.write("x")
        with closing(sqlite3.connect(ENV["DB"], timeout=30)) as db, db:
            db.execute("INSERT INTO notes VALUES (?, 'asker', ?, ?)", (identity, cause["id"], cause["id"]))
            db.execute("INSERT INTO grounds VALUES (?, ?, NULL)", (answer, len(diary.read_text())))
        report = {
            "id": identity,
            "cause": identity if ENV.get("LOSE_CAUSE") else cause["id"],
            "number": cause["number"],
            "answer": answer,
            "at": [datetime.now(UTC).isoformat(), time.time(), time.time_ns() // 10**6],
            "places": [ENV["BUS"], ENV["DB"], ENV.get("MODEL"), f"{tempfile.gettempdir()}/{os.urandom(4).hex()}"],
            "took": ENV.get("TOOK", "0"),
        }
        if not ENV.get("PUBLISH_FIRST"):
            await bus.publish("news", json.dumps(report).encode())

    bus = await nats.connect(ENV["BUS"])
    await bus.subscribe("go", cb=on_signal)
    while True:
        await bus.publish("beat", b"")
        await asyncio.sleep(0.1)
