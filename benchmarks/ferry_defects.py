"""Defects that one plain signal does not show, as edits to the fleet in ferry/: (file, old text, new text).

Each is of a kind that the linked thread reports. They are there to measure `simmatrix explore`.
"""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Edit = tuple[str, str, str]
Kind = Literal["sequence", "value", "time", "double fault"]
FERRY = Path(__file__).with_name("ferry")


@dataclass(frozen=True)
class Defect:
    name: str
    kind: Kind
    wrong: str
    source: str
    edits: tuple[Edit, ...]
    shown_by: str
    """The smallest scenario that should show it."""


def plant(defects: Iterable[Defect], folder: Path) -> Path:
    """Copies the fleet to `folder`/ferry, edits the copy and returns its path. Each old text has to stand once."""
    left_out = shutil.ignore_patterns("features", "simmatrix-results", "__pycache__")
    copy = shutil.copytree(FERRY, folder / FERRY.name, ignore=left_out, dirs_exist_ok=True)
    edits = [edit for defect in defects for edit in defect.edits]
    for file, old, new in sorted(edits, key=lambda edit: edit[1] not in edit[2]):  # additions leave the old text
        text = (copy / file).read_text()
        if text.count(old) != 1:
            raise ValueError(f"ferry/{file} has {old!r} {text.count(old)} times, not once")
        (copy / file).write_text(text.replace(old, new))
    return copy


def before(file: str, text: str, added: str) -> Edit:
    return file, text, added + text


def after(file: str, text: str, added: str) -> Edit:
    return file, text, text + added


FIND_TO_CANCEL = '    booking = find(db, request["booking"], "held", "paid")\n'
ROOM_FOR_CHANGE = '    check_room(db, sailing, seats - old["seats"] if sailing == old["sailing"] else seats)\n'
LATE_TIMER = "        meet_deadlines(db, now)  # the timer may be late\n"
CALL_BANK = """\
        async with bank.post(route, json=order, headers={"Idempotency-Key": key}) as answer:
            return await answer.json()
"""
BANK_ORDER = '{"booking": booking, "number": number, "cents": abs(to_pay)}'
SEND_OUTBOX = """\
        for row in read("SELECT * FROM outbox ORDER BY rowid"):
            await send(row)
            with transaction() as db:
                db.execute("DELETE FROM outbox WHERE id = ?", [row["id"]])
"""

FIRST_PRICE = """\
    if booking["status"] == "paid":
        (first,) = db.execute("SELECT answer FROM requests WHERE id = ?", [booking["id"]]).fetchone()
        booking["cents"] = json.loads(first)["cents"]
"""
SCREEN_PAYMENT = """\
        if message.subject == "desk.pay":
            booking_id = request["booking"]
            try:
                request["unpaid"] = bool(read("SELECT 1 FROM bookings WHERE id = ? AND paid_at IS NULL", booking_id))
            except sqlite3.OperationalError:
                request["unpaid"] = False
            await asyncio.sleep(0.05)  # stands for a fraud check
"""
SERVE_IN_TASKS = """\
    tasks = []

    async def take(message: Msg) -> None:
        tasks.append(asyncio.create_task(serve(message)))

    await bus.subscribe("desk.*", queue="desk", cb=take)
"""
RETRY_WITHOUT_KEY = """\
        try:
            answer = await bank.post(route, json=order, headers={"Idempotency-Key": key})
        except aiohttp.ClientResponseError:
            answer = await bank.post(route, json=order)
        async with answer:
            return await answer.json()
"""
RETRY_IN_MEMORY = """\
        while unsent:
            await send(unsent[0])
            del unsent[0]
        for row in read("SELECT * FROM outbox ORDER BY rowid"):
            try:
                await send(row)
            except Exception:
                unsent.append(row)
                asyncio.get_running_loop().call_later(1, new_events.set)
            with transaction() as db:
                db.execute("DELETE FROM outbox WHERE id = ?", [row["id"]])
"""
FIVE_TRIES = f"""\
        slip = {{"cents": abs(to_pay), "receipt": None}}
        for pause in (0, 0.5, 0.5, 1, 1):
            await asyncio.sleep(pause)
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                slip = await ask_bank(route, {BANK_ORDER})
                break
"""
WAIT_FIVE_SECONDS = """\
        if len(made) < number - 1 and time.time() < waiting.setdefault((booking, number), time.time()) + 5:
"""

SEQUENCE = [
    Defect(
        "frees the seats at each cancellation",
        "sequence",
        "A cancelled booking can be cancelled again, which gives its seats back a second time.",
        "https://github.com/woocommerce/woocommerce/issues/22489",
        (("desk.py", FIND_TO_CANCEL, FIND_TO_CANCEL.replace('"paid"', '"paid", "cancelled"')),),
        "Book, cancel, and cancel again.",
    ),
    Defect(
        "changes a cancelled booking",
        "sequence",
        "A change does not turn away a cancelled booking, which then takes seats again.",
        "https://github.com/calcom/cal.diy/pull/13170",
        (after("desk.py", 'old = find(db, request["booking"], "held", "paid"', ', "cancelled"'),),
        "Book, cancel, and change.",
    ),
    Defect(
        "refunds the first price",
        "sequence",
        "A cancellation refunds the price as it was booked, whatever was charged or refunded since.",
        "https://github.com/smartstore/SmartStoreNET/issues/1348",
        (after("desk.py", FIND_TO_CANCEL, FIRST_PRICE),),
        "Book, change the number of seats, pay, and cancel.",
    ),
    Defect(
        "allows a third change",
        "sequence",
        "The limit of two changes is off by one.",
        "https://github.com/OpenZeppelin/openzeppelin-contracts/issues/309",
        (("desk.py", ">= MOST_CHANGES", "> MOST_CHANGES"),),
        "Book, and change three times.",
    ),
    Defect(
        "has one key for all charges of a booking",
        "sequence",
        "The idempotency key names only the booking and the route, so the bank takes a surcharge for a repeat.",
        "https://github.com/HealthByRo/aa-stripe/pull/68",
        (("cashier.py", "/{order['number']}", "{route}"),),
        "Book, pay, and change to more seats.",
    ),
    Defect(
        "accepts two payments at once",
        "sequence",
        "A payment checks that the booking is unpaid before an await, and not again after it.",
        "https://github.com/fossasia/eventyay/issues/1924",
        (
            after("desk.py", "request = json.loads(message.data)\n", SCREEN_PAYMENT),
            (
                "desk.py",
                'unpaid = find(db, request["booking"], "held")',
                'unpaid = find(db, request["booking"], "held", "paid" if request["unpaid"] else "held")',
            ),
            ("desk.py", '    await bus.subscribe("desk.*", queue="desk", cb=serve)\n', SERVE_IN_TASKS),
        ),
        "Book, and then pay twice at once.",
    ),
    Defect(
        "moves a booking to a full sailing",
        "sequence",
        "A change does not look whether the new sailing has room.",
        "https://github.com/calcom/cal.diy/issues/16150",
        (("desk.py", ROOM_FOR_CHANGE, ""),),
        "Book all seats in the evening, book in the morning, and change that to the evening.",
    ),
]

VALUE = [
    Defect(
        "cuts off a cent",
        "value",
        "A fare is turned into cents by truncating a float.",
        "https://github.com/BasedHardware/omi/pull/10158",
        (("desk.py", 'round(request["fare"] * 100)', 'int(request["fare"] * 100)'),),
        "Book at a fare of 19.99.",
    ),
    Defect(
        "writes notices in ASCII",
        "value",
        "A notice is encoded as ASCII, which raises on an accent.",
        "https://github.com/hypothesis/h/issues/4733",
        (after("purser.py", '{trip}."', '.encode("ascii").decode()'),),
        "Book for Zoë.",
    ),
    Defect(
        "leaves dots in a subject",
        "value",
        "A dot in a name adds a token to the event's subject, which no consumer's filter then matches.",
        "https://github.com/hephaestus-build/Hephaestus/issues/65",
        (("desk.py", '.replace(".", "%2E")', ""),),
        "Book for A. Lovelace.",
    ),
    Defect(
        "needs the optional note",
        "value",
        "The note may be null, but a booking without the key raises.",
        "https://github.com/safe-global/safe-transaction-service/issues/1521",
        (("desk.py", 'request.get("note")', 'request["note"]'),),
        "Book with no note.",
    ),
    Defect(
        "pastes a name into SQL",
        "value",
        "The passenger's name is formatted into a statement, which an apostrophe breaks.",
        "https://github.com/z3ath/kf2-magicked-admin/issues/16",
        (
            (
                "desk.py",
                '" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"',
                "f\" VALUES (?, '{passenger}', ?, ?, ?, ?, ?, ?, ?)\"",
            ),
            ("desk.py", '[request["id"], passenger, note,', '[request["id"], note,'),
        ),
        "Book for O'Brien.",
    ),
    Defect(
        "denies the discount at its threshold",
        "value",
        "The group discount starts above ten seats and not at ten.",
        "https://github.com/opencart/opencart/issues/180",
        (("desk.py", "seats >= GROUP", "seats > GROUP"),),
        "Book exactly ten seats.",
    ),
    Defect(
        "charges a repeated extra once",
        "value",
        "The price sums over the kinds of extra, so two bikes cost as much as one.",
        "https://github.com/LocalOrbit/localorbit/issues/3472",
        (("desk.py", "for extra in extras)", "for extra in set(extras))"),),
        "Book with two bikes.",
    ),
]

TIME = [
    Defect(
        "lets a paid booking expire",
        "time",
        "The end of the hold also strikes a booking that has been paid meanwhile.",
        "https://github.com/mollie/WooCommerce/issues/668",
        (
            ("desk.py", "WHERE status = 'held'", "WHERE status IN ('held', 'paid')"),
            ("desk.py", 'if booking["status"] == "held":', 'if booking["held_until"] <= now:'),
        ),
        "Book, pay, and wait two hours.",
    ),
    Defect(
        "loses its timers at a restart",
        "time",
        "Only a request sets the timer, so after a start nothing expires until the next one.",
        "https://github.com/trivialsoftware/trivialdb/issues/29",
        (
            after("desk.py", "    async def watch_deadlines() -> float | None:\n", "        await asked.wait()\n"),
            after("desk.py", "        new_deadlines.set()\n", "        asked.set()\n"),
            before("desk.py", "    async def serve(", "    asked = asyncio.Event()\n\n"),
        ),
        "Book, restart the desk, and wait three hours.",
    ),
    Defect(
        "forgets requests after an hour",
        "time",
        "Answers are kept for an hour, so a later repeat of a booking is taken for a new one and raises.",
        "https://github.com/noxdafox/rabbitmq-message-deduplication/issues/6",
        (
            after("desk.sql", "answer TEXT NOT NULL", ", at REAL NOT NULL"),
            ("desk.py", "requests VALUES (?, ?, ?)", "requests VALUES (?, ?, ?, ?)"),
            after("desk.py", "code, json.dumps(answer)", ", now"),
            before(
                "desk.py",
                "        if known :=",
                '        db.execute("DELETE FROM requests WHERE at < ?", [time.time() - 3600])\n',
            ),
        ),
        "Book, wait over an hour, and send the same booking again.",
    ),
    Defect(
        "ends an extended hold at its first time",
        "time",
        "An extension moves the end that the booking shows, but not the one that the timer reads.",
        "https://github.com/mdaliyan/icache/issues/3",
        (
            after("desk.sql", "    paid_at REAL,\n", "    release_at REAL,\n"),
            ("desk.py", "held_until AS due", "release_at AS due"),
            before(
                "desk.py",
                '    booking = find(db, request["id"], "held")\n',
                '    db.execute("UPDATE bookings SET release_at = held_until WHERE id = ?", [request["id"]])\n',
            ),
        ),
        "Book, wait an hour, extend, and wait until just after the first two hours.",
    ),
    Defect(
        "sleeps through an earlier deadline",
        "time",
        "The timer sleeps until the next deadline that it knows, and an earlier new one does not wake it.",
        "https://github.com/agronholm/apscheduler/issues/755",
        (("desk.py", "return left + 0.001", "await asyncio.sleep(left + 0.001)\n                continue"),),
        "Book, pay, wait over two hours, book again, and wait three hours.",
    ),
    Defect(
        "counts a hold from its own start",
        "time",
        "The end of a hold is a default argument, and so is computed once, when the desk starts.",
        "https://github.com/nthuoj/NTHUOJ_web/pull/134",
        (
            after(
                "desk.py", "def book(db: Connection, request: Record, now: float", ", end: float = time.time() + HOLD"
            ),
            ("desk.py", 'request["extras"], now + HOLD', 'request["extras"], end'),
        ),
        "Wait a few minutes, and book.",
    ),
]

DOUBLE_FAULT = [
    Defect(
        "has two deliveries and no third",
        "double fault",
        "An event that fails twice is never delivered again.",
        "https://github.com/hmchangw/newchat/issues/346",
        (after("plumbing.py", "ack_wait=10", ", max_deliver=2"),),
        "Book, with the purser's store locked at its first try and at its second.",
    ),
    Defect(
        "tries again without its key",
        "double fault",
        "The second call after an error status has no idempotency key, so the third charges again.",
        "https://github.com/Imgkl/EventFlux/issues/2",
        (("cashier.py", CALL_BANK, RETRY_WITHOUT_KEY),),
        "Book and pay, with a 503 from the bank and then a lost answer.",
    ),
    Defect(
        "stops a chore at its second failure",
        "double fault",
        "The loop that empties the outbox ends for good when its retry fails too, and the desk runs on.",
        "https://github.com/wavelens/gradient/pull/157",
        (
            after(
                "plumbing.py", "            failures += 1\n", "            if failures > 1:\n                return\n"
            ),
        ),
        "Book, with the desk's first two publishes finding no responders.",
    ),
    Defect(
        "keeps its retries in memory",
        "double fault",
        "An event that could not be published leaves the outbox for a list in memory.",
        "https://github.com/confluentinc/librdkafka/issues/3266",
        (
            ("desk.py", SEND_OUTBOX, RETRY_IN_MEMORY),
            before("desk.py", "    async def empty_outbox(", "    unsent = []\n\n"),
        ),
        "Book, with the desk's publish finding no responders and a crash after its next commit.",
    ),
    Defect(
        "books a payment when its tries run out",
        "double fault",
        "After five failed calls the loop ends in silence, and the payment is entered as made.",
        "https://github.com/neuro-inc/apolo-cli/pull/429",
        (
            ("cashier.py", f"        slip = await ask_bank(route, {BANK_ORDER})\n", FIVE_TRIES),
            before("cashier.py", "import os\n", "import asyncio\nimport contextlib\n"),
        ),
        "Book and pay, while the bank fails five times in a row.",
    ),
    Defect(
        "lets a refund overtake its charge",
        "double fault",
        "A payment waits only five seconds for the one before it, which a lasting error keeps back for longer.",
        "https://github.com/apache/pulsar/issues/15317",
        (
            ("cashier.py", "        if len(made) < number - 1:\n", WAIT_FIVE_SECONDS),
            after("cashier.py", "import os\n", "import time\n"),
            before("cashier.py", "    async def move_money(", "    waiting = {}\n\n"),
        ),
        "Book, pay and cancel, while charges fail five times in a row.",
    ),
    Defect(
        "leaves the end of a hold to the timer",
        "double fault",
        "A payment does not look at the clock, so it gets through while an error keeps the timer from ending a hold.",
        "https://github.com/LerianStudio/midaz/issues/2292",
        (("desk.py", LATE_TIMER, ""),),
        "Book, keep the desk's store failing past the end of the hold, and pay before the timer tries again.",
    ),
]

DEFECTS = [*SEQUENCE, *VALUE, *TIME, *DOUBLE_FAULT]
