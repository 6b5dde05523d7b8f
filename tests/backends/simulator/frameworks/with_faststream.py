import os

import ledger
from faststream import AckPolicy, FastStream, Logger
from faststream.nats import JStream, NatsBroker, PullSub

broker = NatsBroker(os.environ["BUS"])
app = FastStream(broker)


def blocking(job: dict, log: Logger) -> dict:
    log.info("booking")
    ledger.book(job)
    return job


async def awaiting(job: dict, log: Logger) -> dict:
    log.info("booking")
    await ledger.book_async(job)
    return job


subscriber = broker.subscriber(
    "jobs.new",
    stream=JStream("JOBS", declare=False),
    durable="clerk",
    pull_sub=PullSub(),
    ack_policy=AckPolicy.NACK_ON_ERROR,
)
subscriber(blocking if os.environ["HANDLER"] == "def" else awaiting)
main = app.run
