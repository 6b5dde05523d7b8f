"""A bakery as it might be deployed: fixed addresses, a store for each service, JetStream and a bank."""

import asyncio
import json
import os
import socket
import sqlite3
import sys
import threading
import urllib.request
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nats


def call(url, value, headers=None):
    request = urllib.request.Request(url, json.dumps(value).encode(), headers or {})
    with urllib.request.urlopen(request, timeout=10) as answer:
        return json.load(answer)


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, value = answer(self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    server = ThreadingHTTPServer((os.environ.get("LISTEN", "127.0.0.1"), 8080), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def parsed(message):
    try:
        return json.loads(message.data)
    except ValueError:
        return None


async def counter(bus):
    loop, stream = asyncio.get_running_loop(), bus.jetstream()

    def take(headers, order):
        if headers["Authorization"] != "Bearer crumbs":
            return 401, {}
        try:
            price = call(f"http://{os.environ['RECIPES']}/price", order["cake"])
        except OSError:
            return 503, {}
        icing = Path(order["drawing"]).read_text() if "drawing" in order else order["icing"]
        order_id = uuid.uuid4().hex
        with closing(sqlite3.connect(os.environ["ORDERS"], timeout=20)) as database, database:
            database.execute("INSERT INTO orders VALUES (?)", (order_id,))
        placed = json.dumps({"order": order_id, "price": price, "icing": icing}).encode()
        asyncio.run_coroutine_threadsafe(stream.publish(f"orders.{order_id}.placed", placed), loop).result()
        return 201, {"order": order_id}

    serve(take)


async def recipes(bus):
    serve(lambda _, cake: (200, len(cake)))


async def till(bus):
    import psycopg

    def charge(order):
        call(f"{os.environ['BANK']}/charges", order["price"], {"Idempotency-Key": order["order"]})
        with psycopg.connect(os.environ["LEDGER"]) as ledger:
            ledger.execute("INSERT INTO books.charges VALUES (%s, %s)", (order["order"], order["price"]))

    async def on_order(message):
        if order := parsed(message):
            try:
                await asyncio.to_thread(charge, order)
                await bus.publish("paid", json.dumps({"order": order["order"]}).encode())
            except OSError as error:
                print("not charged:", error)

    await bus.jetstream().subscribe("orders.*.placed", queue="tills", cb=on_order)


async def oven(bus):
    trays = await bus.jetstream().key_value("trays")

    async def on_paid(message):
        if paid := parsed(message):
            await trays.put(paid["order"], b"baking")

    await bus.subscribe("paid", cb=on_paid)


async def board(bus):
    async def on_note(message):
        with socket.create_connection((os.environ["REDIS_HOST"], int(os.environ["REDIS_PORT"]))) as redis:
            redis.sendall(f"SET {message.headers['Note-Id']} {message.data.hex()}\r\n".encode())
            redis.recv(100)
        await message.respond(b"pinned")

    await bus.subscribe("notes", cb=on_note)


async def main(role):
    await role(await nats.connect("nats://localhost:4222"))
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(globals()[sys.argv[1]]))
