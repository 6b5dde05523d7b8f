"""Finds the JetStream consumers that an instance is reading from.

A durable consumer outlives its readers, so that it exists proves nothing. An instance reads a push consumer while it
subscribes to the delivery subject, and a pull consumer while it subscribes to the inbox of its latest pull request.
In a cluster a broker reports only the consumers that it holds, which may be read from any host.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .protocol.subjects import any_covers
from .protocol.subscription import Subscription

REPORT = "/jsz?consumers=true&config=true"


Json = Mapping[str, Any]
Reports = Mapping[str, Json]
"""By the name of the broker."""
Pulls = Mapping[tuple[str, str], str]


def consumers_read(
    reports: Reports, instance: str, plain: Collection[Subscription], pulls: Pulls
) -> Iterator[Subscription]:
    for stream, consumer in _read_by(reports, instance, plain, pulls):
        config = consumer.get("config") or {}
        # All who pull from one consumer share its messages, as a queue group does.
        queue = config.get("deliver_group", "") if "deliver_subject" in config else consumer["name"]
        for subject in _filters(config) or stream["config"].get("subjects") or [">"]:
            yield Subscription(subject, queue, durable=True)


def has_unacknowledged(reports: Reports, instance: str, plain: Collection[Subscription], pulls: Pulls) -> bool:
    return any(consumer.get("num_ack_pending") for _, consumer in _read_by(reports, instance, plain, pulls))


def _read_by(
    reports: Reports, instance: str, plain: Collection[Subscription], pulls: Pulls
) -> Iterator[tuple[Json, Json]]:
    listening = [subscription.subject for subscription in plain]
    for name, (stream, consumer) in _consumers(reports).items():
        inbox = (consumer.get("config") or {}).get("deliver_subject") or pulls.get((instance, name))
        if inbox and any_covers(listening, inbox):
            yield stream, consumer


def _consumers(reports: Reports) -> dict[str, tuple[Json, Json]]:
    """Each once, as its leader sees it. While it has none, as any broker does."""
    found: dict[str, tuple[Json, Json]] = {}
    for broker, report in reports.items():
        for stream in streams_in(report):
            for consumer in stream.get("consumer_detail") or []:
                name = f"{stream['name']}.{consumer['name']}"
                if name not in found or (consumer.get("cluster") or {}).get("leader") == broker:
                    found[name] = stream, consumer
    return found


def streams_in(report: Json) -> Iterator[Json]:
    for account in report.get("account_details") or []:
        yield from account.get("stream_detail") or []


def _filters(config: Mapping[str, Any]) -> list[str]:
    return [subject for subject in config.get("filter_subjects") or [config.get("filter_subject")] if subject]
