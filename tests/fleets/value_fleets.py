"""Small correct fleets, made of the programs in values/. A flaw turns one into its broken twin."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from simmatrix_bdd import load_contract
from simmatrix_bdd.contract.keys.claims import CLAIMS
from simmatrix_bdd.explore.attempt import ClaimResult
from simmatrix_bdd.explore.claims import try_claim
from simmatrix_bdd.explore.references import Setup

AGENTS = Path(__file__).with_name("values")
ONE_VERSION = tuple(claim for claim in CLAIMS if claim != "upgrades")
WITHOUT_ERRORS = tuple(claim for claim in ONE_VERSION if claim != "errors")
"""On core NATS, a handler that raises loses its input."""
BOXES = """
    CREATE TABLE inbox (key PRIMARY KEY);
    CREATE TABLE outbox (id INTEGER PRIMARY KEY, subject, body, sent_at);
"""
DOOR = {"python": "service:door", "consumes": "go", "produces": "came", "can_fail": False}
TEA = {"id": "{{ id }}", "item": "tea", "cents": 650}
CAKE = {"cake": {"payload": TEA | {"item": "cake", "cents": 420}}}


@dataclass
class Fleet:
    schemas: dict[str, str]
    """By store. An agent uses the one of its name, or else the first."""
    agents: dict[str, dict]
    keys: dict = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)
    unmet: dict[str, str] = field(default_factory=dict)
    """For an agent, the claims that it does not meet."""
    untried: dict[str, str] = field(default_factory=dict)
    """For an agent, the claims that have no point."""
    scratch: tuple[str, ...] = ("outbox",)
    backend: str = "in-process"
    claims: tuple[str, ...] = WITHOUT_ERRORS

    def contract(self, folder, flaw="", server=None, **keys):
        stores = {}
        for name, schema in self.schemas.items():
            (folder / f"{name}.sql").write_text(schema if server else BOXES + schema)
            stores[name] = {"schema": f"{name}.sql", "queries": self.queries} | ({"server": server} if server else {})
        contract = {
            "version": 1,
            "fleet": "values",
            "pythonpath": str(AGENTS),
            "env": {"BUS": "{{ nats_url }}", "AGENT": "{{ agent }}", "ME": "{{ instance }}", "FLAW": flaw},
            "signal": {"subject": "go", "payload": TEA},
            "databases": stores,
            "survives": self.claims,
            "state": {"ignore": self.scratch},
            "agents": {name: self._with_store(name, "url" if server else "path") for name in self.agents},
        }
        (folder / "simmatrix.yaml").write_text(json.dumps(contract | self.keys | keys, indent=1))
        return load_contract(folder / "simmatrix.yaml")

    def _with_store(self, name, address):
        agent, store = self.agents[name], name if name in self.schemas else next(iter(self.schemas))
        return agent | {"env": {"DB": f"{{{{ db.{store}.{address} }}}}"} | agent.get("env", {})}


def tried(contract, agent, claim, seed=0, backend="in-process"):
    result = ClaimResult(agent, claim)
    try_claim(Setup(contract, backend, seed), result)
    return result


def agent(program, consumes, produces, **keys):
    return {"python": program, "consumes": consumes, "produces": produces} | keys


def pair(program, consumes, produces, **keys):
    return agent(program, consumes, produces, queue=True, instances=[1, 2], **keys)


PAYMENTS = {"main": "CREATE TABLE payments (key PRIMARY KEY, cents, charge);"}
FLEETS = {
    "counted": Fleet(
        {
            "orders": """
                CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE, note);
                CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id, item, cents);
                CREATE TABLE balances (id INTEGER PRIMARY KEY, balance);
            """,
            "billing": """
                CREATE TABLE invoices (id INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE, order_id, cents);
                CREATE TABLE totals (invoices);
                INSERT INTO totals VALUES (0);
            """,
        },
        {
            "door": DOOR,
            "orders": pair("counted:orders", "came", "placed"),
            "billing": pair("counted:billing", "placed", "billed"),
        },
        {"signal": {"subject": "go", "payload": TEA | {"shop": {"id": 1}}}},
    ),
    "drawn": Fleet(
        {
            "main": """
                CREATE TABLE parcels (key PRIMARY KEY, id, token, tracking);
                CREATE TABLE labels (parcel, token);
                CREATE TABLE slips (text);
            """
        },
        {"packer": agent("drawn:packer", "go", "packed")},
    ),
    "ledgers": Fleet(
        {
            "main": """
                CREATE TABLE signed (key, number, cents, balance);
                CREATE TABLE unsigned (key, side, cents, balance);
                CREATE TABLE two_columns (key, debit, credit, balance);
                CREATE TABLE both_ends (key, side, cents, balance_before, balance_after);
                CREATE TABLE wallet (euros);
                INSERT INTO wallet VALUES (0.1);
            """
        },
        {"door": DOOR, "ledger": pair("ledgers:ledger", "came", "booked")},
        {
            "signal": {"subject": "go", "payload": {"id": "{{ id }}", "side": "credit", "cents": 20}},
            "signals": {"spend": {"payload": {"id": "{{ id }}", "side": "debit", "cents": 30}}},
        },
    ),
    "times": Fleet(
        {
            "main": """
                CREATE TABLE loans (
                    key PRIMARY KEY, iso, naive, seconds, millis, mailed, compact, held_until, due, due_day, expires,
                    created DEFAULT CURRENT_TIMESTAMP, touched, julian DEFAULT (julianday('now')),
                    purge DEFAULT (datetime('now', '+1 year'))
                );
            """
        },
        {"lender": agent("times:lender", "go", "lent")},
        {"signal": {"subject": "go", "payload": {"id": "{{ id }}", "at": "{{ now }}"}}},
    ),
    "documents": Fleet(
        {
            "main": """
                CREATE TABLE todo (event);
                CREATE TABLE baskets (content);
                INSERT INTO baskets VALUES ('{"items": [], "by_item": {}}');
                CREATE TABLE shipments (key, courier, cents);
                CREATE TABLE alive (instance PRIMARY KEY, at, beats);
                CREATE TABLE beats (id INTEGER PRIMARY KEY, instance, at);
            """
        },
        {
            "basket": pair("documents:basket", "go", "added", needs="pricer", retries=True),
            "pricer": {"python": "documents:pricer", "serves": "price", "can_fail": False, "queue": True},
        },
        {"signals": CAKE},
        scratch=("outbox", "beats"),
    ),
    "last item": Fleet(
        {
            "main": """
                CREATE TABLE received (key PRIMARY KEY, number);
                CREATE TABLE winners (item PRIMARY KEY, key, buyer);
                CREATE TABLE notices (id INTEGER PRIMARY KEY, key, made_at, sent_at);
                CREATE TABLE parcels (item PRIMARY KEY, key, buyer);
                CREATE TABLE gifts (key PRIMARY KEY, is_free);
                CREATE TABLE read (key PRIMARY KEY, stream_seq);
            """
        },
        {
            "seller": agent("streamed:seller", "go", "go.heard", durable=True),
            "courier": agent("streamed:courier", "go", "shipped", durable=True),
            "reader": {"python": "streamed:reader", "consumes": "go.heard", "durable": True, "can_fail": False},
        },
        {
            "bus": {"jetstream": True, "streams": {"GO": ["go", "go.heard"]}},
            "signal": {"subject": "go", "payload": {"id": "{{ id }}", "buyer": "Ada"}},
            "signals": {"bob": {"payload": {"id": "{{ id }}", "buyer": "Bob"}}},
        },
        scratch=(),
        claims=ONE_VERSION,
    ),
    "projections": Fleet(
        {
            "takings": "CREATE TABLE takings (key PRIMARY KEY, line, cents, total, at);",
            "batcher": "CREATE TABLE cups (key PRIMARY KEY, line, cups, written_at, minute, ref);",
        },
        {
            "takings": agent("streamed:takings", "go", "counted", durable=True),
            "batcher": agent("streamed:batcher", "go", "written", durable=True),
        },
        {
            "bus": {"jetstream": True, "streams": {"GO": ["go"]}},
            "signal": {"subject": "go", "payload": TEA | {"cups": 1}},
            "signals": {"pot": {"payload": TEA | {"cups": 2, "cents": 900}}},
        },
        claims=ONE_VERSION,
    ),
    "by chance": Fleet(
        {
            "main": """
                CREATE TABLE journal (id INTEGER PRIMARY KEY, key, score, kind, cents);
                CREATE TABLE jobs (key PRIMARY KEY, attempts, next_try, held_until, stops, tags, tokens);
            """
        },
        {"clerk": agent("by_chance:clerk", "go", "filed")},
    ),
    "answers": Fleet(
        {"main": "CREATE TABLE orders (key PRIMARY KEY, ticket); CREATE TABLE brewed (key PRIMARY KEY);"},
        {
            "counter": pair("answers:counter", "go", "ordered"),
            "kitchen": {"python": "answers:kitchen", "consumes": "ordered"},
        },
        {"signal": {"subject": "go", "request": True, "payload": TEA}},
        untried={"counter": "reordering"},
    ),
    "stateless": Fleet(
        {"main": ""},
        {
            "gateway": {"python": "answers:gateway", "consumes": "go", "needs": "oracle", "queue": True},
            "oracle": {"python": "answers:oracle", "serves": "quote", "queue": True},
        },
        {"signal": {"subject": "go", "request": True, "payload": TEA}},
        untried={"gateway": "reordering crashes", "oracle": "reordering crashes"},
    ),
    "keyed": Fleet(
        PAYMENTS,
        {"payer": pair("keyed:payer", "go", "paid", needs="bank", env={"BANK": "{{ stub.bank }}"})},
        {
            "signal": {"subject": "go", "request": True, "payload": TEA},
            "stubs": {
                "bank": {
                    "idempotency_key": "Idempotency-Key",
                    "routes": {"POST /charges": {"json": {"id": "{{ id }}"}}},
                }
            },
        },
        untried={"payer": "reordering"},
        backend="process",
    ),
    "no outbox": Fleet(
        PAYMENTS, {"payer": agent("keyed:forgetful", "go", "paid")}, unmet={"payer": "restarts crashes"}
    ),
    "window": Fleet(
        {"main": "CREATE TABLE sightings (id); CREATE TABLE grounds (sighting, kind);"},
        {
            "sensor": agent("timed:sensor", "go", [{"subject": kind, "type": kind} for kind in ("seen", "heard")]),
            "fuser": {"python": "timed:fuser", "consumes": ["seen", "heard"], "window": "500ms"},
        },
        queries={
            "entities": "SELECT id FROM sightings",
            "evidence": "SELECT sighting AS entity, kind AS type FROM grounds",
        },
        unmet={"sensor": "crashes"},
        untried={"fuser": "concurrency crashes"},
    ),
    "timeout": Fleet(
        {"main": ""},
        {
            "hasty": agent("timed:hasty", "go", "decided", needs="checker", can_fail=False),
            "checker": {"python": "timed:checker", "serves": "check", "queue": True, "instances": [1, 2]},
        },
        unmet={"checker": "restarts crashes"},
        untried={"checker": "reordering"},
    ),
}
ON_POSTGRES = Fleet(
    {
        "main": """
            CREATE TABLE sales (
                id serial PRIMARY KEY, key text UNIQUE, euros numeric(10, 2), details jsonb,
                at timestamptz DEFAULT now(), due timestamptz DEFAULT now() + interval '14 days'
            );
            INSERT INTO sales (key) VALUES ('reserved');
            CREATE TABLE entries (
                id bigint GENERATED ALWAYS AS IDENTITY, origin int REFERENCES sales, euros numeric, total numeric
            );
            CREATE TABLE till (euros numeric(12, 2), fees numeric(12, 2));
            INSERT INTO till VALUES (0, 0);
            CREATE TABLE outbox (id bigserial, body jsonb, sent_at timestamptz);
        """
    },
    {"door": DOOR, "till": pair("on_postgres:till", "came", "sold")},
)
