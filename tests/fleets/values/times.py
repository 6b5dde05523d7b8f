"""Times of many kinds, kept with SQLAlchemy."""

import email.utils
import json
import os
import time
from datetime import UTC, datetime, timedelta

from service import FLAW, send_outbox, serve
from sqlalchemy import create_engine, text

engine = create_engine(f"sqlite:///{os.environ['DB']}")
NEW = """
    INSERT OR IGNORE INTO loans (key, iso, naive, seconds, millis, mailed, compact, held_until, due, due_day, expires)
    VALUES (:key, :iso, :naive, :seconds, :millis, :mailed, :compact, :held_until, :due, :due_day, :expires)
"""
AGAIN = {
    "extends the loan again": "due = strftime('%Y-%m-%dT%H:%M:%f+00:00', due, '+30 days')",
    "extends the expiry again": "expires = expires + 7 * 86400",
    "moves the day again": "due_day = date(due_day, '+1 day')",
    "clears a time": "iso = NULL",
}


async def lend(_, event):
    now = datetime.now(UTC)
    loan = {
        "key": event["id"],
        "iso": now.isoformat(),
        "naive": str(now.replace(tzinfo=None) + timedelta(hours=9)),
        "seconds": time.time(),
        "millis": time.time_ns() // 10**6,
        "mailed": email.utils.format_datetime(now),
        "compact": now.strftime("%Y%m%dT%H%M%SZ"),
        "held_until": (now + timedelta(minutes=30)).isoformat(),
        "due": (now + timedelta(days=30)).isoformat(),
        "due_day": str(now.date() + timedelta(days=30)),
        "expires": int(time.time()) + 7 * 86400,
    }
    with engine.begin() as db:
        if db.execute(text(NEW), loan).rowcount:
            body = json.dumps({"key": event["id"], "sent": event["at"], "text": f"Return it by {loan['due']}."})
            db.execute(text("INSERT INTO outbox (subject, body) VALUES ('lent', :body)"), {"body": body})
        elif FLAW:
            db.exec_driver_sql(f"UPDATE loans SET {AGAIN[FLAW]}")
        db.execute(text("UPDATE loans SET touched = CURRENT_TIMESTAMP WHERE key = :key"), loan)


async def lender():
    await serve({"go": lend}, send_outbox)
