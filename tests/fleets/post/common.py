import os

import nats
from sqlalchemy import NullPool, create_engine, text

ENGINE = create_engine(os.environ["DB"].replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)


def sql(statement, **values):
    with ENGINE.begin() as connection:
        result = connection.execute(text(statement), values)
        return result.all() if result.returns_rows else []


async def connect():
    return await nats.connect(os.environ["BUS"])
