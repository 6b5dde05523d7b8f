"""One account, whose running balance is kept in each of the usual ways."""

import asyncio

from service import FLAW, is_new, post, serve, transaction, value


def latest(db):
    return value(db, "SELECT balance FROM signed ORDER BY rowid DESC") or 0


def next_number(db):
    return f"TX-{value(db, 'SELECT count(*) FROM signed') + 1:04}"


async def book(_, event):
    with transaction() as db:
        early_balance, early_number = latest(db), next_number(db)
    await asyncio.sleep(0.01)
    with transaction() as db:
        if not is_new(db, event):
            return
        key, cents, side = event["id"], event["cents"], event["side"]
        change = cents if side == "credit" else -cents
        before = latest(db)
        after = before + change
        stale = early_balance + change

        def unless(flaw):
            return stale if flaw == FLAW else after

        number = early_number if FLAW == "numbers too early" else next_number(db)
        db.execute("INSERT INTO signed VALUES (?, ?, ?, ?)", [key, number, change, unless("stale signed")])
        db.execute("INSERT INTO unsigned VALUES (?, ?, ?, ?)", [key, side, cents, unless("stale unsigned")])
        sides = [cents if side == name else None for name in ("debit", "credit")]
        db.execute("INSERT INTO two_columns VALUES (?, ?, ?, ?)", [key, *sides, unless("stale two_columns")])
        first = unless("stale both_ends") - change
        db.execute("INSERT INTO both_ends VALUES (?, ?, ?, ?, ?)", [key, side, cents, first, first + change])
        db.execute("UPDATE wallet SET euros = euros + ?", [change / 100])
        post(db, "booked", key=key, number=number, balance=unless("stale receipt"))


async def ledger():
    await serve({"came": book})
