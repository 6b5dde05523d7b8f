"""The streams and consumers that exist, and the rules that hold between them when one is made, changed or deleted."""

import itertools

from ...protocol.subjects import any_covers, overlap
from ..consumers import settings as consumer_settings
from ..consumers.consumer import Consumer
from ..streams import settings as stream_settings
from ..streams.stream import Stream
from . import naming
from .advisories import Advisories
from .base import ApiError, Carrier, Json, Unsupported

_SERVERS_OWN = ("$JS.", "$JSC.", "$SYS.", "_INBOX.")


class Catalog:
    def __init__(self, carrier: Carrier, brokers: int) -> None:
        self.streams: dict[str, Stream] = {}
        self.consumers: dict[tuple[str, str], Consumer] = {}
        """By the names of stream and consumer."""
        self.advisories = Advisories(carrier, brokers)
        self.brokers = brokers
        self._carrier = carrier
        self._numbers = itertools.count(1)

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise ApiError(404, 10059, "stream not found")
        return self.streams[name]

    def streams_on(self, pattern: str) -> list[Stream]:
        """Those that keep some subject of the pattern, by name."""
        streams = [self.streams[name] for name in sorted(self.streams)]
        return [each for each in streams if any(overlap(own, pattern) for own in each.config["subjects"])]

    def consumer(self, stream: str, name: str) -> Consumer:
        if (self.stream(stream).name, name) not in self.consumers:
            raise ApiError(404, 10014, "consumer not found")
        return self.consumers[stream, name]

    def consumers_of(self, stream: Stream) -> list[Consumer]:
        return [self.consumers[key] for key in sorted(self.consumers) if key[0] == stream.name]

    def create_stream(self, config: Json) -> Stream:
        stream_settings.check_replicas(config, self.brokers)
        if old := self.streams.get(config["name"]):
            if old.config != config:
                raise ApiError(400, 10058, "stream name already in use with a different configuration")
            return old
        self._check_subjects(config)
        self.streams[config["name"]] = stream = Stream(config, self._carrier)
        self.advisories.send("STREAM.CREATED", stream.name)
        return stream

    def update_stream(self, config: Json) -> Stream:
        stream = self.stream(config["name"])
        stream_settings.check_update(stream.config, config)
        if self.brokers > 1:  # a single server takes any number here, and keeps one copy
            stream_settings.check_replicas(config, self.brokers)
        self._check_subjects(config)
        self.advisories.send("STREAM.UPDATED", stream.name)
        stream.update(config)
        return stream

    def _check_subjects(self, config: Json) -> None:
        subjects = config["subjects"]
        if any(other.name != config["name"] for subject in subjects for other in self.streams_on(subject)):
            raise ApiError(400, 10065, "subjects overlap with an existing stream")
        for subject in subjects:
            if subject.startswith("$JS.EVENT."):
                self.advisories.check_listener(subject)
            elif subject.startswith(_SERVERS_OWN) or overlap(subject, "$JS.API.>"):
                raise Unsupported(f"a stream on {subject}, which covers a server's own messages")
        for consumer in self.consumers.values():
            if any_covers(subjects, consumer.config.get("deliver_subject", "")):
                raise Unsupported("a consumer that delivers into a stream")

    def delete_stream(self, stream: Stream) -> None:
        del self.streams[stream.name]
        stream.close()
        for consumer in self.consumers_of(stream):
            self.delete_consumer(consumer)
        self.advisories.send("STREAM.DELETED", stream.name)

    def put_consumer(self, stream: Stream, config: Json, action: str) -> Consumer:
        """`action` is "create", "update", or empty for whichever fits."""
        consumer_settings.check(config, stream.config)
        if "deliver_subject" in config and self.streams_on(config["deliver_subject"]):
            raise Unsupported("a consumer that delivers into a stream")
        name = config.get("durable_name") or config.get("name", "")
        if consumer := self.consumers.get((stream.name, name)):
            self._update_consumer(consumer, config, action)
            return consumer
        if action == "update":
            raise ApiError(400, 10149, "consumer does not exist")
        if not name:
            name = config["name"] = f"unnamed{next(self._numbers)}"
        self._check_new_consumer(stream, name, config)
        consumer = Consumer(name, config, stream, self._carrier, self.advisories, self.delete_consumer)
        self.consumers[stream.name, name] = consumer
        stream.readers.append(consumer)
        self.advisories.send("CONSUMER.CREATED", stream.name, name)
        self._carrier.later(0, consumer.go_on)  # the answer counts what is pending before any of it is delivered
        return consumer

    def _update_consumer(self, consumer: Consumer, config: Json, action: str) -> None:
        old = consumer.config
        if action == "create" and old != config:
            raise ApiError(400, 10148, "consumer already exists")
        if consumer.stream.config["retention"] == "workqueue":
            self._check_own_share(consumer.stream, consumer.name, config)
        is_listened_to = "deliver_subject" in old and self._carrier.has_interest(old["deliver_subject"])
        consumer_settings.check_update(old, config, is_listened_to=is_listened_to)
        consumer.update(config)

    def _check_new_consumer(self, stream: Stream, name: str, config: Json) -> None:
        if 0 < stream.config["max_consumers"] <= len(stream.readers):
            raise ApiError(400, 10026, "maximum consumers limit reached")
        if stream.config["retention"] == "workqueue":
            if config["ack_policy"] != "explicit":
                raise ApiError(400, 10098, "workqueue stream requires explicit ack")
            if stream.readers and not consumer_settings.filters_of(config):
                raise ApiError(400, 10099, "multiple non-filtered consumers not allowed on workqueue stream")
            self._check_own_share(stream, name, config)
            if config["deliver_policy"] != "all":
                raise ApiError(400, 10101, "consumer must be deliver all on workqueue stream")
        if naming.size_of(config.get("durable_name", "")) > naming.LONGEST_NAME:
            raise ApiError(400, 10102, f"consumer name is too long, maximum allowed is {naming.LONGEST_NAME}")
        if not naming.is_name(name):
            raise ApiError(400, 10103, "durable name can not contain '.', '*', '>'")

    def _check_own_share(self, stream: Stream, name: str, config: Json) -> None:
        """No two consumers of a work queue may read the same subject."""
        others = [each for each in self.consumers_of(stream) if each.name != name]
        taken = [pattern for other in others for pattern in other.cursor.filters or [">"]]
        if any(overlap(own, theirs) for own in consumer_settings.filters_of(config) for theirs in taken):
            raise ApiError(400, 10100, "filtered consumer not unique on workqueue stream")

    def delete_consumer(self, consumer: Consumer) -> None:
        stream = consumer.stream
        del self.consumers[stream.name, consumer.name]
        stream.readers.remove(consumer)
        consumer.close()
        stream.release_unwanted(consumer.unacked.floor_seq)
