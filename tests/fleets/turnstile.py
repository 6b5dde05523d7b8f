"""Counts visitors in Redis or PostgreSQL, rightly or wrongly. STYLE names the function that does it."""

import asyncio
import json
import os
import random

import nats
import redis
import redis.asyncio

URL = os.environ["STORE"]
SAVE = "WITH new AS (INSERT INTO seen VALUES (%s)) UPDATE total SET visitors = %s"
COUNT_ONCE = "if redis.call('SET', KEYS[1], 1, 'NX') then redis.call('INCR', KEYS[2]) end"


def connect(**options):
    """Unlike `from_url`, the constructor tries a failed command again by itself."""
    host, _, port = URL.removeprefix("redis://").partition(":")
    return redis.Redis(host, int(port), **options)


def sql(statement, *values):
    import psycopg

    if not hasattr(sql, "connection"):
        sql.connection = psycopg.connect(URL, autocommit=True)
    cursor = sql.connection.execute(statement, values)
    return cursor.fetchone() if cursor.description else None


async def script(visitor, _):
    connect().eval(COUNT_ONCE, 2, f"seen:{visitor}", "visitors")


async def script_by_asyncio(visitor, _):
    async with redis.asyncio.from_url(URL) as store:
        await store.register_script(COUNT_ONCE)([f"seen:{visitor}", "visitors"])


async def watch(visitor, _):
    def count(pipe):
        if not pipe.exists(f"seen:{visitor}"):
            visitors = int(pipe.get("visitors") or 0)
            pipe.multi()
            pipe.set(f"seen:{visitor}", 1).set("visitors", visitors + 1)

    redis.from_url(URL).transaction(count, "visitors")


async def mark_then_count(visitor, _):
    store = connect()
    if store.set(f"seen:{visitor}", 1, nx=True):
        store.incr("visitors")


async def count(visitor, _):
    connect().set(f"seen:{visitor}", 1)
    connect().incr("visitors")


async def count_beside_a_draw(visitor, bus):
    connect().set(f"draw:{visitor}", random.random())
    await count(visitor, bus)


async def read_then_write(visitor, _):
    store = connect()
    store.mset({"visitors": int(store.get("visitors") or 0) + 1, f"seen:{visitor}": 1})


async def log_and_go_on(visitor, _):
    try:
        redis.from_url(URL).set(f"seen:{visitor}", 1)
    except redis.ConnectionError as error:
        print("not stored:", error)


async def short_lived(visitor, _):
    """Its mark expires before a redelivery comes, and it leaves its lock to expire if it cannot give it back."""
    store = redis.from_url(URL)
    store.set(f"recent:{visitor}", 1, px=900)
    store.set(f"lock:{visitor}", 1, ex=200)
    store.eval(COUNT_ONCE, 2, f"seen:{visitor}", "visitors")
    try:
        store.delete(f"lock:{visitor}")
    except redis.ConnectionError as error:
        print("not unlocked:", error)


async def log_and_let_expire(visitor, _):
    connect().set(f"seen:{visitor}", 1)
    try:
        redis.from_url(URL).set(f"recent:{visitor}", 1, ex=20)
    except redis.ConnectionError as error:
        print("not stored:", error)


async def log_and_keep_for_ever(visitor, _):
    connect().set(f"seen:{visitor}", 1)
    try:
        redis.from_url(URL).expire(f"seen:{visitor}", 3600)
    except redis.ConnectionError as error:
        print("it will not expire:", error)


async def tell_then_write(visitor, bus):
    await bus.publish("entered", visitor.encode())
    await asyncio.sleep(0.001)
    connect().set(f"seen:{visitor}", 1)


async def write_then_tell(visitor, bus):
    connect().set(f"seen:{visitor}", 1)
    await bus.publish("entered", visitor.encode())


async def sql_in_one(visitor, _):
    mark = "INSERT INTO seen VALUES (%s) ON CONFLICT DO NOTHING RETURNING 1"
    sql(f"WITH new AS ({mark}) UPDATE total SET visitors = visitors + (SELECT count(*) FROM new)", visitor)


async def sql_mark_then_count(visitor, _):
    if sql("INSERT INTO seen VALUES (%s) ON CONFLICT DO NOTHING RETURNING 1", visitor):
        sql("UPDATE total SET visitors = visitors + 1")


async def sql_read_then_write(visitor, _):
    sql(SAVE, visitor, sql("SELECT visitors FROM total")[0] + 1)


async def sql_lock_then_write(visitor, _):
    sql("BEGIN")
    sql(SAVE, visitor, sql("SELECT visitors FROM total FOR UPDATE")[0] + 1)
    sql("COMMIT")


async def turnstile():
    bus = await nats.connect(os.environ["BUS"])

    async def on_visitor(message):
        try:
            await globals()[os.environ["STYLE"]](json.loads(message.data)["id"], bus)
        except redis.ConnectionError:
            await message.nak()
        else:
            await message.ack()

    config = nats.js.api.ConsumerConfig(ack_wait=2, deliver_subject="_INBOX.turnstiles")
    await bus.jetstream().subscribe("go", queue="turnstiles", cb=on_visitor, manual_ack=True, config=config)
    await asyncio.Event().wait()


async def greeter():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("entered")).messages:
        await asyncio.sleep(0.1)  # enough for a write that nothing holds up
        if connect().exists(b"seen:" + message.data):
            connect().set(b"greeted:" + message.data, 1)


if __name__ == "__main__":
    asyncio.run(turnstile())
