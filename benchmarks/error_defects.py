"""Defects of error handling, and correct ways to handle errors, as edits to the fleet in tickets/.

Each defect is of a kind that the linked thread reports. tests/examples/test_error_catalogue.py tries `errors` on all.
"""

import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

Edit = tuple[str, str]
"""Old text and new. The old stands once, in the fleet's code or in its contract."""
TICKETS = Path(__file__).with_name("tickets")


@dataclass(frozen=True)
class Variant:
    agent: str
    edits: tuple[Edit, ...] = ()
    told: str = ""
    """Of a defect: a pattern for what the failure says."""
    report: str = ""
    """Of a defect: a thread on GitHub."""

    def copy_to(self, folder: Path) -> Path:
        copy = shutil.copytree(TICKETS, folder / "tickets", ignore=shutil.ignore_patterns("__pycache__"))
        for old, new in self.edits:
            files = [copy / "office.py", copy / "simmatrix.yaml"]
            if sum(file.read_text().count(old) for file in files) != 1:
                raise ValueError(f"{old!r} does not stand once in the fleet")
            for file in files:
                file.write_text(file.read_text().replace(old, new))
        return copy


def line_becomes(line: str, block: str, depth: int = 2) -> Edit:
    """`{line}` in the block stands for the old line."""
    indent = "    " * depth
    return f"{indent}{line}\n", textwrap.indent(textwrap.dedent(block).lstrip("\n").replace("{line}", line), indent)


def caught(line: str, errors: str, handling: str, depth: int = 2) -> Edit:
    return line_becomes(line, f"try:\n    {{line}}\nexcept {errors}:\n    {handling}\n", depth)


NAK = "await message.nak(delay=0.5)"
HANDLE = "await handle(json.loads(message.data))"
PRICE = 'cents = await price_of(booking["seat"])'
CHARGE = 'await charge(booking["id"], cents)'
ANNOUNCE = 'await publish(bus, "booking.made", json.loads(event))'
ADD = 'db.execute("UPDATE takings SET cents = cents + :cents", payment)'
UNPAID = 'return await publish(bus, "booking.unpaid", {"id": booking["id"]})'
OTHERWISE = "    needs: [prices, bank]\n", "    needs: [prices, bank]\n    otherwise: booking.unpaid\n"
WITHOUT_PRICES = caught(PRICE, "nats.errors.Error", UNPAID)
LIST_PRICE = caught(PRICE, "nats.errors.Error", "cents = 2500")
CLOSE = """\
    def close(payment: Event) -> None:
        with transaction() as db:
            db.execute("UPDATE entries SET booking = 'closed' WHERE booking = :id", payment)

"""

DEFECTS = {
    "logs an error and acknowledges": Variant(
        "ledger",
        ((NAK, "await message.ack()"),),
        r"finds the store locked.*acknowledged the message and never tried again.*database is locked",
        "eggai-tech/EggAI#178",
    ),
    "has one delivery and no second": Variant(
        "ledger",
        (("ack_wait=20", "ack_wait=20, max_deliver=1"),),
        "handed the message back and never tried again",
        "hmchangw/newchat#346",
    ),
    "marks a message as seen before it has handled it": Variant(
        "ledger",
        (
            ("    async def deliver(", "    seen = set()\n\n    async def deliver("),
            line_becomes(HANDLE, "if message.data not in seen:\n    seen.add(message.data)\n    {line}\n", 3),
        ),
        "got the message again, acknowledged the message and never tried again",
        "corsairdev/corsair#675",
    ),
    "counts a message again when its ack is lost": Variant(
        "ledger",
        ((f"                {ADD}", f"                pass\n            {ADD}"),),
        r'ack to "JetStream" never arrives.*got the message again.*cents=9000',
        "cgrates/cgrates#5337",
    ),
    "draws a new key for each try": Variant(
        "billing",
        (('"Idempotency-Key": key', '"Idempotency-Key": str(uuid.uuid4())'),),
        "loses its answer.*with a new Idempotency-Key.*billing called bank twice",
        "gocardless/gocardless-pro-python#12",
    ),
    "tries again with no key": Variant(
        "billing",
        ((', headers={"Idempotency-Key": key}', ""),),
        "with no Idempotency-Key.*billing called bank twice",
        "akash-network/console#3449",
    ),
    "calls with no timeout": Variant(
        "billing",
        (("total=1", "total=None"),),
        "is never answered.*still waits for the answer",
        "sailthru/sailthru-python-client#23",
    ),
    "does not look at the status": Variant(
        "billing",
        (("answer.raise_for_status()", "await answer.read()"),),
        "gets a 503.*billing never called bank",
        "mneudert/instream#36",
    ),
    "takes a timeout to mean not charged": Variant(
        "billing",
        (OTHERWISE, WITHOUT_PRICES, caught(CHARGE, "(aiohttp.ClientConnectorError, TimeoutError)", UNPAID)),
        "is never answered.*had taken effect.*published on booking.unpaid",
        "woocommerce/woocommerce#21083",
    ),
    "publishes again with no message id": Variant(
        "billing",
        ((""", headers={"Nats-Msg-Id": f"{subject} {event['id']}"}""", ""),),
        "is never answered.*with no Nats-Msg-Id.*cents=9000",
        "bbvch-ai/aihub-core#193",
    ),
    "keeps a lock after an error": Variant(
        "billing",
        (
            line_becomes(CHARGE, "await one_at_a_time.acquire()\n{line}\none_at_a_time.release()\n"),
            ("    async def bill(", "    one_at_a_time = asyncio.Lock()\n\n    async def bill("),
        ),
        "never tried again.*billing never called bank",
        "MetaMask/core#195",
    ),
    "answers 201 after a failed write": Variant(
        "desk",
        (("status=503", "status=201"),),
        "answered the signal with status 201 and never tried again",
        "apigee/registry#322",
    ),
    "empties the outbox after a failed publish": Variant(
        "desk",
        (caught(ANNOUNCE, "nats.errors.Error", 'logging.warning("not published")', 3),),
        "finds no responders.*desk never published on booking.made",
        "abpframework/abp#24340",
    ),
    "lets its relay die of an error": Variant(
        "desk",
        (
            ("(nats.errors.Error, sqlite3.OperationalError)", "nats.errors.Error"),
            ("survives: [errors]", "survives: [errors]\nstate: {ignore: [outbox]}"),
        ),
        "finds the store locked, and then another signal.*desk published on booking.made once; undisturbed, twice",
        "cylc/cylc-flow#889",
    ),
}

STYLES = {
    "answers 503, and has an outbox": Variant("desk"),
    "raises, and so answers 500": Variant("desk", (("return web.Response(status=503)", "raise"),)),
    "polls its outbox": Variant(
        "desk", (("while await has_news.wait():", "while await asyncio.sleep(0.3, result=True):"),)
    ),
    "hands the message back, with a delay": Variant("billing"),
    "hands the message back at once": Variant("ledger", ((NAK, "await message.nak()"),)),
    "raises, and is handed the message again": Variant("billing", ((NAK, "raise"),)),
    "exits, and is started again": Variant("billing", ((NAK, "os._exit(1)"),)),
    "waits for its ack to be confirmed": Variant("ledger", (("message.ack()", "message.ack_sync()"),)),
    "tries again in place": Variant("billing", ((NAK, "await asyncio.sleep(2)\n            await deliver(message)"),)),
    "tries again after two minutes": Variant("ledger", (("delay=0.5", "delay=120"),)),
    "has a timer that goes off during a retry, or between two signals": Variant(
        "ledger",
        (
            (NAK, "raise"),
            (ADD, f"{ADD}\n                asyncio.get_running_loop().call_later(45, close, payment)"),
            ("    async def enter(", CLOSE + "    async def enter("),
        ),
    ),
    "has a timeout of five minutes": Variant("billing", (("total=1", "total=300"),)),
    "gives up by otherwise, if it is sure that nothing was charged": Variant(
        "billing",
        (
            OTHERWISE,
            WITHOUT_PRICES,
            caught(CHARGE, "(aiohttp.ClientConnectorError, aiohttp.ClientResponseError)", UNPAID),
        ),
    ),
    "does without an agent, as gives_up_on allows": Variant(
        "billing",
        (
            LIST_PRICE,
            ("    serves: price.get\n  billing:\n", "    serves: price.get\n  billing:\n    gives_up_on: [prices]\n"),
        ),
    ),
    "has a rollback journal, so that reads and commits fail too": Variant(
        "ledger",
        (
            (
                "    async def enter(",
                '    with transaction() as db:\n        db.execute("PRAGMA journal_mode = DELETE")\n\n'
                "    async def enter(",
            ),
        ),
    ),
}
