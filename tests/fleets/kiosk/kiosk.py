"""A kiosk: `door` takes orders by HTTP and asks `prices`, `till` charges them at a bank, and `clerk` answers."""

import asyncio
import json
import os
import sqlite3
import sys
import threading
import urllib.request
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nats

BUS = os.environ.get("BUS", "nats://localhost:4222")
PORT = int(os.environ.get("PORT", "8080"))


def note(kind, detail):
    with closing(sqlite3.connect(os.environ["DB"], timeout=20)) as database, database:
        database.execute("INSERT INTO notes VALUES (?, ?, ?)", (str(uuid.uuid4()), kind, detail))


def call(url, body=None, headers=None, timeout=10):
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers or {}), timeout=timeout) as answer:
        return json.load(answer)


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value = answer(self, body)
            text = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = do_PUT = handle_any

    server = ThreadingHTTPServer((os.environ.get("LISTEN", "127.0.0.1"), PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


async def door(bus):
    loop = asyncio.get_running_loop()

    def take(request, body):
        seen = {"path": request.path, "headers": dict(request.headers), "hex": body.hex(), "by": os.environ["ME"]}
        order = json.loads(body) if body.startswith(b"{") else {}
        if order.get("item") == "unicorn":
            return 422, {"error": "sold out"}
        try:
            price = call(f"http://{os.environ['PRICES']}/tea")["price"] if "PRICES" in os.environ else 3
        except OSError:
            return 503, {"error": "no prices"}
        if "photo" in order:
            seen["photo"] = Path(order["photo"]).read_text()
            Path(order["photo"]).unlink()
        order_id = uuid.uuid4().hex
        note("order", order_id)
        placed = bus.publish(f"orders.{order_id}.placed", json.dumps({"order": order_id, "price": price}).encode())
        asyncio.run_coroutine_threadsafe(placed, loop).result()
        return 201, seen | {"price": price}

    serve(take)


async def prices(bus):
    serve(lambda *_: (200, {"price": 4}))


async def till(bus):
    def charge(order):
        return call(f"{os.environ['BANK']}/charges", order, {"Idempotency-Key": order["order"]})

    async def on_order(message):
        order = json.loads(message.data)
        try:
            receipt = await asyncio.to_thread(charge, order)
        except OSError as error:
            print("not charged:", error)
            return
        note("charge", f"{receipt['amount']}")
        await bus.publish("paid", json.dumps(order).encode())

    await bus.subscribe("orders.*.placed", "tills", on_order)


async def clerk(bus):
    async def on_question(message):
        note("question", message.data.hex())
        await message.respond(json.dumps({"headers": message.headers, "hex": message.data.hex()}).encode())

    await bus.subscribe("ask", cb=on_question)


async def main(role):
    await role(await nats.connect(BUS))
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(globals()[sys.argv[1]]))
