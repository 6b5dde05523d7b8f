"""Rows, counters, times and lists that differ from run to run, beside some that must not."""

import json
import random
import time
import uuid

from service import FLAW, is_new, post, serve, transaction

STOPS = ["Oslo", "Lima", "Pune"]
FOR_THE_COPY = {
    "pays for the copy": "INSERT INTO journal (key, kind, cents) VALUES (:id, 'payout', :cents)",
    "files the copy as another kind": "INSERT INTO journal (key, kind, cents) VALUES (:id, 'refund', 0)",
    "holds ten seconds longer for the copy": "UPDATE jobs SET held_until = held_until + 10",
    "puts off the next try by a day": "UPDATE jobs SET next_try = next_try + 80000",
    "turns the stops round": f"UPDATE jobs SET stops = '{json.dumps(STOPS[::-1])}'",
    "drops a stop": f"UPDATE jobs SET stops = '{json.dumps(STOPS[1:])}'",
}


def job_for(event):
    attempts = 1
    while random.random() < 0.5:
        attempts += 1
    tokens = [{"use": use, "token": str(uuid.uuid4())} for use in ("door", "safe")]
    lists = STOPS, random.sample(["red", "green", "blue"], 3), sorted(tokens, key=lambda each: each["token"])
    next_try, held_until = time.time() + random.uniform(60, 600), time.time() + 900
    return [event["id"], attempts, next_try, held_until, *map(json.dumps, lists)]


async def file(_, event):
    with transaction() as db:
        if is_new(db, event):
            db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)", job_for(event))
            if random.random() < 0.5:
                review = "INSERT INTO journal (key, score, kind, cents) VALUES (?, ?, 'review', 0)"
                db.execute(review, [event["id"], random.random()])
            db.execute("INSERT INTO journal (key, kind, cents) VALUES (:id, 'payout', :cents)", event)
            post(db, "filed", key=event["id"])
        elif FLAW:
            db.execute(FOR_THE_COPY[FLAW], event)


async def clerk():
    await serve({"go": file})
