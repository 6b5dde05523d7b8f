"""A lending library's agents, for `discover` to find out about. FAULT names the one that leaves out its write."""

import asyncio
import json
import os
import sqlite3
import uuid
from collections import Counter
from contextlib import closing, suppress

import nats

ME = os.environ["ME"]


def write(sql, *values, file="DB"):
    with closing(sqlite3.connect(os.environ[file], timeout=30)) as db, db:
        if os.environ.get("FAULT") != ME or sql.startswith("CREATE"):
            db.execute(sql, values)


async def run(routes):
    bus = await nats.connect(os.environ["BUS"])
    for subject, handle in routes.items():

        async def receive(message, handle=handle):
            await handle(bus, message)

        await bus.subscribe(subject, cb=receive)
    await asyncio.Event().wait()


def loan(message):
    return json.loads(message.data)


def forward(subject):
    async def handle(bus, message):
        await bus.publish(subject.format(**loan(message)), message.data)

    return handle


async def desk():
    async def lend(bus, message):
        write("INSERT INTO loans VALUES (?, 'asked')", loan(message)["id"])
        await bus.publish("loan.asked", message.data)

    await run({"borrow": lend})


async def answering_desk():
    async def lend(bus, message):
        await message.respond(b"{}")
        write("INSERT INTO loans VALUES (?, 'asked')", loan(message)["id"])

    await run({"borrow": lend})


async def frail_desk():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("borrow")).messages:
        await message.respond(b"{}")
        write("INSERT INTO loans VALUES (?, 'asked')", loan(message)["id"])


def advancing(heard, state, said):
    async def advance(bus, message):
        write("UPDATE loans SET state = ? WHERE id = ?", state, loan(message)["id"])
        await bus.publish(said, message.data)

    return lambda: run({heard: advance})


async def approver():
    await advancing("loan.asked", "approved", "loan.approved")()


async def courier():
    await advancing("loan.approved", "sent", "loan.sent")()


async def counter():
    async def count(bus, message):
        write("UPDATE shelf SET copies = copies - 1")

    await run({"loan.asked": count})


async def shredder():
    async def shred(bus, message):
        write("DELETE FROM loans WHERE id = ?", loan(message)["id"])

    await run({"loan.asked": shred})


async def kiosk():
    async def ask(bus, message):
        write("INSERT INTO slips VALUES (?, 'tried')", loan(message)["id"])
        try:
            await bus.request("register.add", message.data)
        except nats.errors.Error:
            await bus.publish("loan.postponed", message.data)
        else:
            await bus.publish("loan.taken", message.data)

    await run({"borrow": ask})


async def register():
    async def add(bus, message):
        write("INSERT INTO loans VALUES (?, 'asked')", loan(message)["id"])
        await bus.publish("loan.asked", message.data)
        await message.respond(b"{}")

    await run({"register.add": add})


async def stubborn():
    async def ask(bus, message):
        try:
            await bus.request("register.add", message.data)
        except nats.errors.Error:
            await bus.publish("borrow", message.data)

    await run({"borrow": ask})


async def auditor():
    async def note(bus, message):
        pass

    await run({"register.*": note})


async def conductor():
    found = Counter()

    async def split(bus, message):
        for book in loan(message)["books"]:
            await bus.publish(f"find.{book}", message.data)

    async def gather(bus, message):
        found[loan(message)["id"]] += 1
        if found[loan(message)["id"]] == len(loan(message)["books"]):
            await bus.publish(f"loan.{loan(message)['id']}.complete", message.data)

    async def close(bus, message):
        write("INSERT INTO loans VALUES (?, 'closed')", loan(message)["id"])

    await run({"borrow": split, "found": gather, "loan.*.granted": close})


async def stacks():
    async def find(bus, message):
        write("INSERT INTO slips VALUES (?, ?)", loan(message)["id"], message.subject)
        await bus.publish("found", message.data)

    await run({"find.*": find})


async def warden():
    async def decide(bus, message):
        verdict = "refused" if loan(message)["fines"] else "granted"
        await bus.publish(f"loan.{loan(message)['id']}.{verdict}", message.data)

    await run({"loan.*.complete": decide})


async def bursar():
    """Once every book is found, it asks the register and gives its verdict."""
    found = Counter()

    async def gather(bus, message):
        found[loan(message)["id"]] += 1
        if found[loan(message)["id"]] == len(loan(message)["books"]):
            try:
                await bus.request("register.add", message.data)
                verdict = "refused" if loan(message)["fines"] else "granted"
            except nats.errors.Error:
                verdict = "refused"
            await bus.publish(verdict, message.data)

    await run({"found": gather})


async def caller():
    await run({"borrow": forward("ring"), "again": forward("ring")})


async def absentee():
    await run({"ring": forward("unanswered")})


async def nagger():
    tries = Counter()

    async def retry(bus, message):
        tries[loan(message)["id"]] += 1
        await bus.publish("again" if tries[loan(message)["id"]] < 3 else "given.up", message.data)

    await run({"unanswered": retry})


def keeping(heard, table, said, file):
    async def keep(bus, message):
        write(f"INSERT INTO {table} VALUES (?)", loan(message)["id"], file=file)
        await bus.publish(said, message.data)

    write(f"CREATE TABLE IF NOT EXISTS {table} (id TEXT)", file=file)
    return run({heard: keep})


async def cards():
    await keeping("borrow", "cards", "carded", "CARDS")


async def stamps():
    await keeping("carded", "stamps", "stamped", "STAMPS")


async def scanner():
    async def scan(bus, message):
        if message.data == b"\x08\xff\x01":
            await bus.publish("scanned", message.data)

    await run({"borrow": scan})


async def careful():
    async def handle(bus, message):
        try:
            subject = f"loan.{loan(message)['id']}.asked"
        except (ValueError, KeyError, TypeError):
            subject = "loan.unreadable"
        await bus.publish(subject, message.data)

    await run({"borrow": handle})


async def alarm():
    async def ring(bus, message):
        await bus.publish("alarm.rang", b"")

    await run({"loan.unreadable": ring})


async def clumsy():
    async def handle(bus, message):
        await bus.publish("loan.asked", message.data)
        loan(message)["missing"]

    await run({"borrow": handle})


async def clock():
    bus = await nats.connect(os.environ["BUS"])
    while True:
        await bus.publish(f"tick.{uuid.uuid4()}", b"")
        await asyncio.sleep(5)


async def relay():
    """Publishes what it finds in the database."""
    bus, sent = await nats.connect(os.environ["BUS"]), 0
    await bus.publish("relay.started", b"")
    while True:
        with closing(sqlite3.connect(os.environ["DB"])) as db:
            rows = db.execute("SELECT id FROM loans").fetchall()
        for (number,) in rows[sent:]:
            await bus.publish("carded", json.dumps({"id": number}).encode())
        sent = len(rows)
        await asyncio.sleep(1)


async def picky():
    """Acts on every second book of a loan that has no fines."""
    seen = Counter()

    async def pick(bus, message):
        seen[loan(message)["id"]] += 1
        if seen[loan(message)["id"]] % 2 == 0 and not loan(message).get("fines"):
            await bus.publish("picked", message.data)

    await run({"find.*": pick, "borrow": forward("seen")})


async def spy():
    async def listen(bus, message):
        pass

    await run({">": listen})


async def reader():
    name = ME.rpartition("-")[0]

    async def read(bus, message):
        await bus.publish(f"clue.{name}", json.dumps({"kind": f"by_{name}"}).encode())

    await run({"borrow": read})


async def cataloguer():
    """Title and author belong to one book only if the barcode says so."""
    bus = await nats.connect(os.environ["BUS"])
    clues = await bus.subscribe("clue.*")
    while True:
        kinds = [loan(await clues.next_msg(None))["kind"]]
        with suppress(nats.errors.TimeoutError):
            while True:
                kinds.append(loan(await clues.next_msg(1))["kind"])
        for group in [kinds] if "by_barcode" in kinds else [[kind] for kind in kinds]:
            if not os.environ.get("FAULT") or group != ["by_title"]:
                write("INSERT INTO books VALUES (?, ?)", uuid.uuid4().hex, json.dumps([{"from": k} for k in group]))
                await bus.publish("catalogued", b"{}")


async def serve_http(handle):
    from aiohttp import web

    app = web.Application()
    app.router.add_post("/", handle)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
    await asyncio.Event().wait()


async def members():
    from aiohttp import web

    async def look_up(request):
        return web.Response()

    await serve_http(look_up)


async def portal():
    import aiohttp
    from aiohttp import web

    bus = await nats.connect(os.environ["BUS"])

    async def borrow(request):
        if not (await request.json())["books"]:
            return web.Response(status=422)
        try:
            async with aiohttp.ClientSession() as http, http.post(os.environ["MEMBERS"]):
                pass
        except aiohttp.ClientError:
            return web.Response(status=503)
        await bus.publish("loan.asked", await request.read())
        return web.Response(status=201)

    await serve_http(borrow)


async def biller():
    """Keeps a loan that it cannot register, unless it is the `quitter`."""
    bus = await nats.connect(os.environ["BUS"])

    async def bill(message):
        try:
            await bus.request("register.ask", message.data)
        except nats.errors.Error:
            await (message.ack() if ME.startswith("quitter") else message.nak(delay=20))
        else:
            await message.ack()

    await bus.jetstream().subscribe("borrow", durable=ME, cb=bill, manual_ack=True)
    await asyncio.Event().wait()


async def enquiries():
    async def answer(bus, message):
        await message.respond(b"{}")

    await run({"register.ask": answer})


async def holds():
    async def hold(bus, message):
        bucket = await bus.jetstream().key_value("holds")
        if os.environ.get("FAULT") != ME:
            await bucket.put(loan(message)["id"], b"{}")

    await run({"loan.asked": hold})
