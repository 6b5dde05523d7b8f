import os
import sqlite3
from contextlib import closing

from faststream.nats import JStream, NatsBroker
from pydantic import BaseModel

ORDERS = JStream("ORDERS", subjects=["orders.>"])
broker = NatsBroker(os.environ["NATS_URL"])


class Order(BaseModel):
    id: str
    title: str


def sql(statement, *values):
    with closing(sqlite3.connect(os.environ["DB"], timeout=30)) as db, db:
        return db.execute(statement, values).fetchall()
