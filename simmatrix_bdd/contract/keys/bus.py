"""The `bus` section: what the brokers offer, and how long the harness waits for traffic."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, WithJsonSchema

from ...bus.nats.protocol import subjects, words
from ..problems import Problem, Where
from .section import Section
from .values import Address, Duration, Many, Pattern, PositiveDuration, or_schema, short_for

_KB, _MB = 1024, 1024 * 1024
_SIZE = r"(\d{1,9}(?:\.\d{1,9})?) ?([KkMm])i?[Bb]"


def _bytes(size: object) -> int:
    if isinstance(size, str) and (found := re.fullmatch(_SIZE, size, re.ASCII)):
        size = int(float(found[1]) * (_KB if found[2] in "Kk" else _MB))
    if not isinstance(size, int) or not _KB <= size <= 64 * _MB:
        raise ValueError("a size from 1KB to 64MB, such as 8MB")
    return size


def _stream_name(text: str) -> str:
    if not re.fullmatch(r"[^\s.*>/\\]{1,200}", text) or not text.isprintable():
        raise ValueError("a stream's name, which has no space, '.', '*', '>' or slash")
    return text


def _bucket_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", text):
        raise ValueError("a bucket's name, of letters, digits, '_' and '-'")
    return text


Size = Annotated[int, BeforeValidator(_bytes), WithJsonSchema({"type": ["string", "integer"], "pattern": f"^{_SIZE}$"})]
StreamName = Annotated[str, AfterValidator(_stream_name)]
BucketName = Annotated[str, AfterValidator(_bucket_name)]
_TEXT = {"type": "string"}


class Replicated(Section):
    replicas: int = Field(default=1, ge=1, le=5)
    """How many brokers hold it. Every case has at least that many."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Further settings of the stream, as JetStream's API calls them, such as `retention: workqueue`."""


class DeclaredStream(Replicated):
    subjects: Many[Pattern] = Field(min_length=1)
    """The subjects that it keeps. A bare list is short for this."""


class DeclaredBucket(Replicated):
    name: BucketName
    """A bare name is short for this."""
    history: int = Field(default=1, ge=1, le=64)
    """How many values of a key it keeps."""


StreamEntry = Annotated[DeclaredStream, short_for("subjects"), or_schema(_TEXT, {"type": "array", "items": _TEXT})]
BucketEntry = Annotated[DeclaredBucket, short_for("name"), or_schema(_TEXT)]


class Bus(Section):
    ignore: Many[Pattern] = ()
    """Subjects of periodic traffic, such as heartbeats. Never counted."""
    jetstream: bool = False
    """Start brokers with JetStream."""
    streams: dict[StreamName, StreamEntry] = Field(default_factory=dict)
    """Streams that exist before any agent starts, each with its subjects."""
    buckets: Many[BucketEntry] = ()
    """Key-value buckets that exist before any agent starts."""
    brokers: int = Field(default=1, ge=1, le=5)
    """The fewest brokers that a case has, for agents that create streams with replicas themselves."""
    max_payload: Size = _MB
    """The largest message that the brokers take, up to 64MB. Default: 1MB."""
    timeout: PositiveDuration = 30.0
    """The longest wait for readiness or for a predicted result."""
    quiet: PositiveDuration = 0.5
    """How long, past the correlator's window, bus and database must stay unchanged."""
    watch: Duration = 30.0
    """How long a settled fleet is still watched, while timers or unacknowledged deliveries are pending."""
    outage: PositiveDuration | None = None
    """How long the broker is away for `survives: [outages]`. Default: 10m in-process, and 5s on real brokers."""
    address: Address | None = None
    """An address that the agents' code fixes, such as localhost:4222. There each finds its own host's broker."""

    def outage_on(self, backend: str) -> float:
        return self.outage or (600 if backend == "in-process" else 5)

    @property
    def fewest_brokers(self) -> int:
        declared: list[Replicated] = [*self.streams.values(), *self.buckets]
        return max([self.brokers, *(each.replicas for each in declared)])


def check_bus(bus: Bus, served: Sequence[tuple[str, str]]) -> Iterator[Problem]:
    """`served` has each agent that answers requests, with each subject on which it does."""
    for key, given in (("streams", bus.streams), ("buckets", bus.buckets), ("brokers", bus.brokers > 1)):
        if given and not bus.jetstream:
            yield Problem(("bus", key), f"bus.{key} needs bus.jetstream: true", missing="jetstream")
    yield from _buckets(bus)
    yield from _overlaps(bus)
    for name, stream in bus.streams.items():
        where = ("bus", "streams", name)
        yield from _settings(where, stream)
        if not stream.settings.get("no_ack"):
            yield from _answered_by_stream(where, stream, served)


def _buckets(bus: Bus) -> Iterator[Problem]:
    names = [bucket.name for bucket in bus.buckets]
    for index, bucket in enumerate(bus.buckets):
        where = ("bus", "buckets", index)
        yield from _settings(where, bucket)
        if bucket.name in names[:index]:
            yield Problem(where, f'"{bucket.name}" is listed twice; wanted each bucket once')
        if (stream := words.stream_of_bucket(bucket.name)) in bus.streams:
            yield Problem(where, f"its stream, {stream}, is under bus.streams too; wanted one of them")


def _settings(where: Where, declared: Replicated) -> Iterator[Problem]:
    for setting in ("name", "subjects", "num_replicas"):
        if setting in declared.settings:
            yield Problem((*where, "settings", setting), "this follows from the keys beside settings; leave it out")


def _overlaps(bus: Bus) -> Iterator[Problem]:
    buckets = dict.fromkeys(bucket.name for bucket in bus.buckets)
    kept = [(words.stream_of_bucket(name), words.subjects_of_bucket(name)) for name in buckets]
    kept += [(name, subject) for name, stream in bus.streams.items() for subject in stream.subjects]
    for (first, one), (second, other) in combinations(kept, 2):
        if subjects.overlap(one, other):
            message = f'"{other}" overlaps "{one}" of {first}, and JetStream keeps a subject only once'
            yield Problem(("bus", "streams", second), message)


def _answered_by_stream(where: Where, stream: DeclaredStream, served: Sequence[tuple[str, str]]) -> Iterator[Problem]:
    for subject, (server, asked) in product(stream.subjects, [("JetStream", words.JETSTREAM_API), *served]):
        if subjects.overlap(subject, asked):
            cause = f'"{subject}" takes in the requests to {server} ({asked}), so the stream would answer them'
            yield Problem(where, f"{cause}; wanted narrower subjects, or settings: {{no_ack: true}}")
