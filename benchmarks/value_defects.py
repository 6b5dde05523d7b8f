"""Defects that leave a wrong end state, as edits to a copy of an example fleet: (file, old text, new text).

Only those of the kind `value` show on one undisturbed signal. prove_defects.py shows each on a real broker.
"""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ruamel.yaml import YAML

from simmatrix_bdd.contract.keys.handlers import HandlerKeys

Edit = tuple[str, str, str]
Kind = Literal["value", "order", "duplication", "concurrency", "restart", "crash"]
EXAMPLES = Path(__file__).parent.parent / "examples"


@dataclass(frozen=True)
class Defect:
    name: str
    fleet: str  # a folder under examples/, to which the files of the edits are relative
    kind: Kind
    edits: tuple[Edit, ...]


def copy_fleet(fleet: str, folder: Path, edits: tuple[Edit, ...] = ()) -> Path:
    """Copies the fleet, without its features, into `folder`, and edits the copy. Each old text has to stand once.

    Its journeys are left out too, since these catalogues measure what single signals show.
    """
    left_out = shutil.ignore_patterns("features", "simmatrix-results", "__pycache__")
    copy = shutil.copytree(EXAMPLES / fleet, folder / fleet, ignore=left_out)
    contract = copy / "simmatrix.yaml"
    contract.write_text(re.sub(r"(?m)^journeys:\n(  .*\n)+", "", contract.read_text()))
    for file, old, new in edits:
        text = (copy / file).read_text()
        if text.count(old) != 1:
            raise ValueError(f"{fleet}/{file} has {old!r} {text.count(old)} times, not once")
        (copy / file).write_text(text.replace(old, new))
    return copy


def remove_flow(file: Path) -> None:
    """Leaves in a contract how the agents are run, the signals, the promises and the claims."""
    contract = YAML(typ="safe").load(file)
    for agent in contract["agents"].values():
        for key in (*HandlerKeys.model_fields, "handlers", "queue", "durable", "shared_state"):
            agent.pop(key, None)
    for store in contract["databases"].values():
        store["queries"].pop("records", None)
    contract.pop("types", None)
    file.write_text(json.dumps(contract, indent=1))


def orders(kind: Kind, name: str, *edits: Edit) -> Defect:
    return Defect(name, "orders", kind, edits)


def rentals(kind: Kind, name: str, *edits: Edit) -> Defect:
    return Defect(name, "rentals", kind, edits)


NEW_TRANSACTION = "    with transaction() as db:\n"
ALL_RESERVED = '    if reserved < len(event["items"]):\n'
ADD_LINE = '        db.execute("INSERT OR IGNORE INTO reserved_lines VALUES (?, ?)", [order, event["line"]])\n'
COUNT_LINES = (
    '        (reserved,) = db.execute("SELECT count(*) FROM reserved_lines WHERE order_id = ?", [order]).fetchone()\n'
)
TAKE_ITEM = """\
            if added.rowcount:
                db.execute("UPDATE shelves SET count = count - 1 WHERE item = ?", [item])
"""
TELL_RESERVED = """\
    for line in range(len(items)):
        await bus.publish("reserved", event | {"line": line})
"""
FIND_HELD = (
    """held = db.execute("SELECT item FROM reservations WHERE order_id = ? AND status = 'held'", [order]).fetchall()"""
)
MARK_ANNOUNCED = '    await mark_announced(row["id"])\n'
BANK_KEY = '{"Idempotency-Key": event["order"]}'

ORDERS = [
    orders(
        "value",
        "prices a repeated item once",
        ("shop/orders.py", "for item in order.items)", "for item in set(order.items))"),
    ),
    orders(
        "value",
        "sends the bank euros for cents",
        ("shop/payments.py", '"amount": event["total"]', '"amount": event["total"] / 100'),
    ),
    orders(
        "value",
        "puts a repeated item back once",
        ("shop/stock.py", "SELECT item FROM", "SELECT DISTINCT item FROM"),
    ),
    orders(
        "value",
        "packs only the last item reserved",
        ("shop/payments.py", '"items": event["items"]}', '"items": [event["items"][event["line"]]]}'),
    ),
    orders(
        "order",
        "looks for a complete order only at its last line",
        (
            "shop/payments.py",
            ALL_RESERVED,
            '    if event["line"] < len(event["items"]) - 1 or reserved < len(event["items"]):\n',
        ),
    ),
    orders(
        "order",
        "takes a lower line number for a repeat",
        (
            "shop/payments.py",
            ADD_LINE,
            """\
        (highest,) = db.execute("SELECT max(line) FROM reserved_lines WHERE order_id = ?", [order]).fetchone()
        if highest is None or event["line"] > highest:
            db.execute("INSERT INTO reserved_lines VALUES (?, ?)", [order, event["line"]])
""",
        ),
    ),
    orders(
        "duplication",
        "takes the items off the shelf again",
        ("shop/stock.py", "if added.rowcount:", "if added:"),
    ),
    orders(
        "duplication",
        "puts the items back again",
        ("shop/stock.py", " AND status = 'held'", ""),
    ),
    orders(
        "duplication",
        "has no key on parcels",
        ("schemas/shipping.sql", "order_id TEXT PRIMARY KEY", "order_id TEXT NOT NULL"),
    ),
    orders(
        "duplication",
        "resets an order that is sent again",
        ("shop/orders.py", "INSERT OR IGNORE INTO orders", "INSERT OR REPLACE INTO orders"),
    ),
    orders(
        "concurrency",
        "writes back a shelf count that it read before publishing",
        (
            "shop/stock.py",
            "async def reserve(bus: Bus, event: Event) -> None:\n",
            "async def reserve(bus: Bus, event: Event) -> None:\n    left = {}\n",
        ),
        (
            "shop/stock.py",
            TAKE_ITEM,
            """\
            if added.rowcount:
                (count,) = db.execute("SELECT count FROM shelves WHERE item = ?", [item]).fetchone()
                left[item] = left.get(item, count) - 1
""",
        ),
        (
            "shop/stock.py",
            TELL_RESERVED,
            TELL_RESERVED
            + """\
    with transaction() as db:
        for item, count in left.items():
            db.execute("UPDATE shelves SET count = ? WHERE item = ?", [count, item])
""",
        ),
    ),
    orders(
        "concurrency",
        "makes the bank's key of the card and the second",
        ("shop/payments.py", "import os\n", "import os\nimport time\n"),
        ("shop/payments.py", BANK_KEY, """{"Idempotency-Key": f"{event['card']}-{int(time.time())}"}"""),
    ),
    orders(
        "concurrency",
        "empties the lines of all orders after a payment",
        (
            "shop/payments.py",
            "    outcome = ",
            NEW_TRANSACTION + '        db.execute("DELETE FROM reserved_lines")\n    outcome = ',
        ),
    ),
    orders(
        "restart",
        "fills the shelves at each start",
        (
            "shop/stock.py",
            '    await run("stock"',
            NEW_TRANSACTION + '        db.execute("UPDATE shelves SET count = 100")\n    await run("stock"',
        ),
    ),
    orders(
        "restart",
        "remembers held items only in memory",
        ("shop/stock.py", "run, transaction\n", "run, transaction\n\nHELD = {}\n"),
        ("shop/stock.py", TAKE_ITEM, TAKE_ITEM + "                HELD.setdefault(order, []).append([item])\n"),
        ("shop/stock.py", FIND_HELD, "held = HELD.pop(order, [])"),
    ),
    orders(
        "restart",
        "reads only new events after a start",
        ("shop/service.py", 'deliver_subject=f"_INBOX.{name}"', 'deliver_policy="new"'),
        ("shop/service.py", "queue=name, ", ""),
    ),
    orders(
        "restart",
        "does not reconnect",
        ("shop/service.py", "max_reconnect_attempts=-1", "allow_reconnect=False"),
    ),
    orders(
        "crash",
        "acknowledges before it handles",
        ("shop/service.py", "            await message.ack()\n", ""),
        (
            "shop/service.py",
            "await handler(self, event)",
            "await message.ack()\n                await handler(self, event)",
        ),
    ),
    orders(
        "crash",
        "draws a new key for each try at the bank",
        ("shop/payments.py", "import os\n", "import os\nimport uuid\n"),
        ("shop/payments.py", BANK_KEY, '{"Idempotency-Key": str(uuid.uuid4())}'),
    ),
    orders(
        "crash",
        "marks an order announced before it announces it",
        ("shop/orders.py", '    await bus.publish("placed", event)\n', ""),
        ("shop/orders.py", MARK_ANNOUNCED, MARK_ANNOUNCED + '    await bus.publish("placed", event)\n'),
    ),
    orders(
        "crash",
        "says nothing more of an order that it has reserved",
        ("shop/stock.py", TAKE_ITEM, TAKE_ITEM + "            else:\n                return\n"),
    ),
    orders(
        "crash",
        "says nothing more of an order that it has charged",
        ("shop/payments.py", ALL_RESERVED, '    if payment or reserved < len(event["items"]):\n'),
    ),
]

OPEN_COSTS = '        db.execute("INSERT OR IGNORE INTO costs (ride, rider) VALUES (:ride, :rider)", event)\n'
SET_FARE = '        db.execute("UPDATE costs SET fare = :fare WHERE ride = :ride", event)\n'
SET_REPAIR = '        db.execute("UPDATE costs SET repair = :repair WHERE ride = :ride", event)\n'
ADD_INVOICE = "(ride, rider, cents) VALUES (:ride, :rider, :cents)"
ADD_MINUTES = """\
        db.execute("INSERT OR IGNORE INTO bikes VALUES (:bike, 0)", ride)
        db.execute("UPDATE bikes SET minutes = minutes + :minutes WHERE bike = :bike", ride)
"""
IF_INSPECTED = "        if not added.rowcount:\n            return\n"
ADD_ENTRY = '        db.execute(ENTER, entry | {"now": now()})\n'
SET_BALANCE = '        db.execute("INSERT OR REPLACE INTO wallets VALUES (:rider, :balance)", entry)\n'
CONNECT = '    client = await nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1)\n'

RENTALS = [
    rentals(
        "value",
        "forgets the cap",
        ("hire/tariffs.py", 'min(cents, rate["cap"])', "cents"),
    ),
    rentals(
        "value",
        "leaves the repair off the invoice",
        ("hire/billing.py", 'costs["fare"] + costs["repair"]', 'costs["fare"]'),
    ),
    rentals(
        "value",
        "credits an invoice",
        ("hire/wallets.py", '-bill["cents"]', 'bill["cents"]'),
    ),
    rentals(
        "value",
        "writes the old balance in the ledger",
        ("hire/wallets.py", '{"now": now()}', '{"now": now(), "balance": before}'),
    ),
    rentals(
        "order",
        "expects the inspection to have made the row",
        ("hire/billing.py", OPEN_COSTS + SET_FARE, SET_FARE),
    ),
    rentals(
        "order",
        "takes a missing inspection for no repair",
        ("hire/billing.py", ' or costs["repair"] is None', ""),
        ("hire/billing.py", '+ costs["repair"]', '+ (costs["repair"] or 0)'),
    ),
    rentals(
        "order",
        "replaces the row when the inspection comes",
        (
            "hire/billing.py",
            OPEN_COSTS + SET_REPAIR,
            '        db.execute("REPLACE INTO costs (ride, rider, repair) VALUES (:ride, :rider, :repair)", event)\n',
        ),
    ),
    rentals(
        "duplication",
        "adds a ride's minutes again",
        ("hire/workshop.py", IF_INSPECTED + ADD_MINUTES, ADD_MINUTES + IF_INSPECTED),
    ),
    rentals(
        "duplication",
        "gives a top-up an id of its own",
        ("hire/wallets.py", "from .service", "import uuid\n\nfrom .service"),
        ("hire/wallets.py", 'payment["id"]', "str(uuid.uuid4())"),
    ),
    rentals(
        "duplication",
        "has no unique ride on invoices",
        ("schemas/billing.sql", "ride TEXT NOT NULL UNIQUE", "ride TEXT NOT NULL"),
    ),
    rentals(
        "concurrency",
        "reads the balance in one transaction and writes it in the next",
        ("hire/wallets.py", ADD_ENTRY, NEW_TRANSACTION + ADD_ENTRY),
    ),
    rentals(
        "concurrency",
        "saves the balance after sending the receipt",
        ("hire/wallets.py", SET_BALANCE, ""),
        (
            "hire/wallets.py",
            "    await bus.send(letter)\n",
            "    await bus.send(letter)\n" + NEW_TRANSACTION + SET_BALANCE,
        ),
    ),
    rentals(
        "concurrency",
        "caches balances in each instance",
        ("hire/wallets.py", "ENTER = ", "BALANCES = {}\nENTER = "),
        (
            "hire/wallets.py",
            'wallet["balance"] if wallet else 0',
            'BALANCES.get(entry["rider"], wallet["balance"] if wallet else 0)',
        ),
        ("hire/wallets.py", SET_BALANCE, SET_BALANCE + '        BALANCES[entry["rider"]] = entry["balance"]\n'),
    ),
    rentals(
        "concurrency",
        "numbers invoices by the second",
        ("hire/billing.py", "import sqlite3\n", "import sqlite3\nimport time\n"),
        ("hire/billing.py", "    added = ", '    bill["invoice"] = int(time.time())\n    added = '),
        ("hire/billing.py", ADD_INVOICE, "(number, ride, rider, cents) VALUES (:invoice, :ride, :rider, :cents)"),
    ),
    rentals(
        "restart",
        "clears half-billed rides at its start",
        (
            "hire/billing.py",
            "    await run(",
            NEW_TRANSACTION
            + '        db.execute("DELETE FROM costs WHERE fare IS NULL OR repair IS NULL")\n    await run(',
        ),
    ),
    rentals(
        "restart",
        "counts a bike's minutes in memory",
        ("hire/workshop.py", "REPAIR = ", "MINUTES = {}\nREPAIR = "),
        (
            "hire/workshop.py",
            ADD_MINUTES,
            """\
        MINUTES[ride["bike"]] = MINUTES.get(ride["bike"], 0) + ride["minutes"]
        db.execute("REPLACE INTO bikes VALUES (?, ?)", [ride["bike"], MINUTES[ride["bike"]]])
""",
        ),
    ),
    rentals(
        "restart",
        "keeps the client's default of 60 reconnects",
        ("hire/service.py", ", max_reconnect_attempts=-1", ""),
    ),
    rentals(
        "restart",
        "runs on without a broker that was absent at its start",
        (
            "hire/service.py",
            CONNECT,
            """\
    try:
        client = await asyncio.wait_for(nats.connect(os.environ["NATS_URL"], max_reconnect_attempts=-1), 5)
    except TimeoutError:
        log.warning("no broker, so messaging is off")
        await asyncio.Event().wait()
""",
        ),
    ),
    rentals(
        "crash",
        "does not send its outbox at its start",
        ("hire/docks.py", "end_ride})", "end_ride}, recover=None)"),
    ),
    rentals(
        "crash",
        "marks a letter sent before it publishes it",
        ("hire/service.py", "        mark_sent(letter)\n", ""),
        ("hire/service.py", "        while not await", "        mark_sent(letter)\n        while not await"),
    ),
    rentals(
        "crash",
        "does not price the rides left from before its start",
        ("hire/fares.py", ", recover=recover", ""),
    ),
    rentals(
        "crash",
        "commits the inspection apart from its letter",
        ("hire/workshop.py", "        letter = ", NEW_TRANSACTION + "        letter = "),
    ),
]

DEFECTS = ORDERS + RENTALS
