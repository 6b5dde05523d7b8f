"""Ids that the stores count up, in other tables, another store, messages and texts."""

import asyncio

from service import FLAW, post, serve, transaction, value


async def take(_, event):
    verb = "REPLACE" if FLAW in ("replaces its order", "counts cups in words") else "IGNORE"
    with transaction() as db:
        is_copy = value(db, "SELECT 1 FROM orders WHERE key = ?", event["id"])
        order = value(db, f"INSERT OR {verb} INTO orders (key) VALUES (?) RETURNING id", event["id"])
        if FLAW == "counts cups in words":
            db.execute("UPDATE orders SET note = ? WHERE id = ?", [f"{2 if is_copy else 1} cups", order])
            db.execute("UPDATE lines SET order_id = ?", [order])
        if FLAW == "adds to the balance again" or not is_copy:
            cents = event["cents"] + (value(db, "SELECT balance FROM balances") or 0)
            db.execute("REPLACE INTO balances VALUES (1, ?)", [cents])
        if is_copy:
            return
        db.execute("INSERT INTO lines (order_id, item, cents) VALUES (?, ?, ?)", [order, event["item"], event["cents"]])
        told = {} if FLAW == "counts cups in words" else {"number": f"ORD{order:04}", "url": f"/orders/{order}"}
        post(db, "placed", key=event["id"], orderId=order if told else None, cents=event["cents"], **told)


async def bill(_, event):
    with transaction() as db:
        new = "INSERT OR IGNORE INTO invoices (key, order_id, cents) VALUES (?, ?, ?) RETURNING id"
        invoice = value(db, new, event["key"], event["orderId"], event["cents"])
        if not invoice:
            return
        seen = value(db, "SELECT invoices FROM totals")
        if FLAW != "loses a count":
            db.execute("UPDATE totals SET invoices = invoices + 1")
        if FLAW != "names the latest invoice":
            tell(db, event, invoice)
    if FLAW == "loses a count":
        await asyncio.sleep(0.01)
        with transaction() as db:
            db.execute("UPDATE totals SET invoices = ?", [seen + 1])
    if FLAW == "names the latest invoice":
        await asyncio.sleep(0.01)
        with transaction() as db:
            tell(db, event, value(db, "SELECT max(id) FROM invoices"))


def tell(db, event, invoice):
    post(db, "billed", key=event["key"], label=f"INV-{invoice:04}", text=f"Invoice {invoice} is for 2 cups (v-1)")


async def orders():
    await serve({"came": take})


async def billing():
    await serve({"placed": bill})
