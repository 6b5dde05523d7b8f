"""The settings of a consumer: their defaults, and what a server refuses, in the order in which it looks."""

from datetime import datetime
from itertools import combinations

from ...protocol.subjects import any_covers, has_wildcard, overlap
from ..jetstream import fields, naming
from ..jetstream.base import MILLISECOND, SECOND, ApiError, Json, Unsupported
from ..streams import settings as stream_settings

_POLICIES = ("all", "last", "last_per_subject", "new", "by_start_sequence", "by_start_time")
_KINDS: dict[str, fields.Kind] = {
    "name": fields.text,
    "durable_name": fields.text,
    "description": fields.text,
    "metadata": fields.labels,
    "deliver_policy": fields.OneOf(*_POLICIES),
    "opt_start_seq": fields.unsigned,
    "opt_start_time": fields.moment,
    "filter_subject": fields.text,
    "filter_subjects": fields.list_of(fields.text),
    "ack_policy": fields.OneOf("none", "all", "explicit"),
    "ack_wait": fields.integer,
    "backoff": fields.list_of(fields.integer),
    "max_deliver": fields.integer,
    "max_ack_pending": fields.integer,
    "replay_policy": fields.OneOf("instant", "original"),
    "headers_only": fields.flag,
    "deliver_subject": fields.text,
    "deliver_group": fields.text,
    "idle_heartbeat": fields.integer,
    "flow_control": fields.flag,
    "max_waiting": fields.integer,
    "max_batch": fields.integer,
    "inactive_threshold": fields.integer,
    "num_replicas": fields.integer,
    "mem_storage": fields.flag,
}
_DEFAULTS: Json = {
    "deliver_policy": "all",
    "ack_policy": "none",
    "replay_policy": "instant",
    "max_deliver": -1,
    "num_replicas": 0,
}
_FIXED = {
    "deliver_policy": "deliver policy",
    "opt_start_seq": "start sequence",
    "opt_start_time": "start time",
    "ack_policy": "ack policy",
    "idle_heartbeat": "heart beats",
    "flow_control": "flow control",
}
"""What an update may not change, with a server's words for it."""
_SHORTEST_HEARTBEAT = 100 * MILLISECOND


def read(body: Json) -> Json:
    """With the defaults filled in."""
    config = _DEFAULTS | fields.read(body, _KINDS, "the setting {} of a consumer")
    config |= fields.note_empty(body, "metadata", "backoff", "filter_subjects")
    if config["replay_policy"] != "instant":
        raise Unsupported("the replay policy original")
    for name in ("ack_wait", "idle_heartbeat", "inactive_threshold"):
        if config.get(name, 0) < 0:
            raise Unsupported(f"a negative {name}")
    if any(wait <= 0 for wait in config.get("backoff", ())):
        raise Unsupported("a backoff that does not wait")
    if "backoff" in config:
        config["ack_wait"] = config["backoff"][0]
    if config["ack_policy"] != "none":
        config.setdefault("ack_wait", 30 * SECOND)
        config.setdefault("max_ack_pending", 1000)
    if "deliver_subject" not in config:
        config.setdefault("max_waiting", 512)
    return config


def filters_of(config: Json) -> list[str]:
    """Empty for a consumer of the whole stream."""
    if "filter_subject" in config:
        return [config["filter_subject"]]
    return list(config.get("filter_subjects", ()))


def start_time(config: Json) -> int | None:
    if "opt_start_time" not in config:
        return None
    start = datetime.fromisoformat(config["opt_start_time"])
    return int(start.replace(microsecond=0).timestamp()) * SECOND + start.microsecond * 1000


def check(config: Json, stream: Json) -> None:
    _check_replicas(config["num_replicas"], stream)
    if "backoff" in config and config["max_deliver"] != -1 and len(config["backoff"]) > config["max_deliver"]:
        raise ApiError(400, 10116, "max deliver is required to be > length of backoff values")
    if naming.size_of(config.get("description", "")) > naming.LONGEST_DESCRIPTION:
        raise ApiError(400, 10107, f"consumer description is too long, maximum allowed is {naming.LONGEST_DESCRIPTION}")
    if "deliver_subject" in config:
        _check_push(config, stream)
    else:
        _check_pull(config, stream)
    _check_filters(config)
    _check_start(config)
    if "flow_control" in config and "idle_heartbeat" not in config:
        raise ApiError(400, 10108, "consumer with flow control also needs heartbeats")
    if "name" in config and config.get("durable_name", config["name"]) != config["name"]:
        raise ApiError(400, 10132, "Consumer Durable and Name have to be equal if both are provided")
    if naming.metadata_size(config) > naming.LARGEST_METADATA:
        raise ApiError(400, 10135, "consumer metadata exceeds maximum size of 128KB")


def _check_replicas(replicas: int, stream: Json) -> None:
    if replicas > stream["num_replicas"]:
        raise ApiError(400, 10126, "consumer config replica count exceeds parent stream")
    if replicas < 0:
        raise ApiError(400, 10133, "replicas count cannot be negative")
    if stream["retention"] != "limits" and replicas not in (0, stream["num_replicas"]):
        raise ApiError(400, 10134, "consumer config replicas must match interest retention stream's replicas")


def _check_push(config: Json, stream: Json) -> None:
    subject = config["deliver_subject"]
    if has_wildcard(subject):
        raise ApiError(400, 10079, "consumer deliver subject has wildcards")
    if not naming.is_subject(subject):
        raise ApiError(400, 10112, "invalid push consumer deliver subject")
    if any_covers(stream["subjects"], subject):
        raise ApiError(400, 10081, "consumer deliver subject forms a cycle")
    if "max_waiting" in config:
        raise ApiError(400, 10080, "consumer in push mode can not set max waiting")
    if config.get("max_ack_pending", 0) > 0 and config["ack_policy"] == "none":
        raise ApiError(400, 10082, "consumer requires ack policy for max ack pending")
    if 0 < config.get("idle_heartbeat", 0) < _SHORTEST_HEARTBEAT:
        raise ApiError(400, 10083, "consumer idle heartbeat needs to be >= 100ms")


def _check_pull(config: Json, stream: Json) -> None:
    if config["ack_policy"] == "none" and stream["retention"] == "workqueue":
        raise ApiError(400, 10084, "consumer in pull mode requires ack policy")
    if config["max_waiting"] < 0:
        raise ApiError(400, 10087, "consumer max waiting needs to be positive")
    if "idle_heartbeat" in config:
        raise ApiError(400, 10088, "consumer idle heartbeat requires a push based consumer")
    if "flow_control" in config:
        raise ApiError(400, 10089, "consumer flow control requires a push based consumer")
    if config.get("max_batch", 0) < 0:
        raise ApiError(400, 10114, "consumer max request batch needs to be > 0")


def _check_filters(config: Json) -> None:
    if "filter_subject" in config and "filter_subjects" in config:
        raise ApiError(400, 10136, "consumer cannot have both FilterSubject and FilterSubjects specified")
    filters = filters_of(config)
    if "" in filters:
        raise ApiError(400, 10139, "consumer filter in FilterSubjects cannot be empty")
    if not all(map(naming.is_subject, filters)):
        raise stream_settings.invalid("invalid subject")
    if any(overlap(one, other) for one, other in combinations(filters, 2)):
        raise ApiError(400, 10138, "consumer subject filters cannot overlap")


def _check_start(config: Json) -> None:
    policy = config["deliver_policy"]
    start = f"consumer delivery policy is deliver {policy.replace('_', ' ')}, but optional"
    given = [word for word, key in (("sequence", "opt_start_seq"), ("time", "opt_start_time")) if key in config]
    wanted = policy.removeprefix("by_start_")
    if policy.startswith("by_start_") and wanted not in given:
        raise ApiError(400, 10094, f"{start} start {wanted} is not set")
    for word in given:
        if word != wanted:
            name = "start sequence" if wanted == "time" else word
            raise ApiError(400, 10094, f"{start} start {name} is also set")
    if policy == "last_per_subject" and not filters_of(config):
        raise ApiError(400, 10094, f"{start} filter subject is not set")


def check_update(old: Json, new: Json, *, is_listened_to: bool) -> None:
    """`is_listened_to` is whether any subscription covers the old delivery subject."""
    before, after = (config | {"opt_start_time": start_time(config)} for config in (old, new))
    for key, words in _FIXED.items():
        if before.get(key) != after.get(key):
            raise ApiError(500, 10012, f"{words} can not be updated")
    if old.get("deliver_subject") != new.get("deliver_subject"):
        if "deliver_subject" not in old:
            raise ApiError(500, 10012, "can not update pull consumer to push based")
        if "deliver_subject" not in new:
            raise ApiError(500, 10012, "can not update push consumer to pull based")
        if is_listened_to:
            raise ApiError(400, 10013, "consumer name already in use")
    if old.get("max_waiting") != new.get("max_waiting"):
        raise ApiError(500, 10012, "max waiting can not be updated")
    if filters_of(old) and not filters_of(new):  # after that, 2.10.27 no longer tells the consumer of new messages
        raise Unsupported('an update that takes away a consumer\'s filter, rather than widening it to ">"')
