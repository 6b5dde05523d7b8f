"""The settings of a stream: their defaults, and what a server refuses, in the order in which it looks."""

from itertools import permutations

from ...protocol.subjects import covers, overlap
from ..jetstream import fields, naming
from ..jetstream.base import MILLISECOND, SECOND, ApiError, Json, Unsupported

_KINDS: dict[str, fields.Kind] = {
    "name": fields.text,
    "description": fields.text,
    "metadata": fields.labels,
    "subjects": fields.list_of(fields.text),
    "retention": fields.OneOf("limits", "interest", "workqueue"),
    "storage": fields.OneOf("file", "memory"),
    "compression": fields.OneOf("none", "s2"),
    "discard": fields.OneOf("old", "new", in_any_case=True),
    "discard_new_per_subject": fields.flag,
    "max_consumers": fields.integer,
    "max_msgs": fields.integer,
    "max_msgs_per_subject": fields.integer,
    "max_bytes": fields.integer,
    "max_msg_size": fields.small_integer,
    "max_age": fields.integer,
    "duplicate_window": fields.integer,
    "num_replicas": fields.integer,
    "no_ack": fields.flag,
    "allow_direct": fields.flag,
    "deny_delete": fields.flag,
    "deny_purge": fields.flag,
    "allow_rollup_hdrs": fields.flag,
    "allow_msg_ttl": fields.flag,
}
_DEFAULTS: Json = {
    "retention": "limits",
    "storage": "file",
    "compression": "none",
    "discard": "old",
    "max_consumers": -1,
    "max_msgs": -1,
    "max_msgs_per_subject": -1,
    "max_bytes": -1,
    "max_msg_size": -1,
    "max_age": 0,
    "num_replicas": 1,
    "allow_direct": False,
    "mirror_direct": False,
    "sealed": False,
    "deny_delete": False,
    "deny_purge": False,
    "allow_rollup_hdrs": False,
    "consumer_limits": {},
}
_DUPLICATE_WINDOW = 120 * SECOND
_SHORTEST_AGE = 100 * MILLISECOND
_MOST_REPLICAS = 5


def invalid(why: str) -> ApiError:
    return ApiError(500, 10052, why)


def read(body: Json) -> Json:
    """With the defaults filled in."""
    config = _DEFAULTS | fields.read(body, _KINDS, "the setting {} of a stream")
    config |= fields.note_empty(body, "metadata", "sources")
    # nats-py sets this on every bucket, and 2.10 does not know it. The header that would use it is refused.
    config.pop("allow_msg_ttl", None)
    config["discard"] = config["discard"].lower()
    config["subjects"] = list(config.get("subjects") or [config.get("name", "")])
    config.setdefault("duplicate_window", min(_DUPLICATE_WINDOW, config["max_age"] or _DUPLICATE_WINDOW))
    return config


def check(config: Json) -> None:
    _check_texts(config)
    if config["num_replicas"] > _MOST_REPLICAS:
        raise invalid(f"maximum replicas is {_MOST_REPLICAS}")
    if config["num_replicas"] < 0:
        raise ApiError(400, 10133, "replicas count cannot be negative")
    _check_ages(config["max_age"], config["duplicate_window"])
    if config["deny_purge"] and config["allow_rollup_hdrs"]:
        raise invalid("roll-ups require the purge permission")
    if config.get("discard_new_per_subject") and config["discard"] != "new":
        raise invalid("discard new per subject requires discard new policy to be set")
    if config.get("discard_new_per_subject") and config["max_msgs_per_subject"] <= 0:
        raise invalid("discard new per subject requires max msgs per subject > 0")
    _check_subjects(config)


def _check_texts(config: Json) -> None:
    if not naming.is_name(config.get("name", "")):
        raise invalid("stream name is required and can not contain '.', '*', '>'")
    if naming.size_of(config["name"]) > naming.LONGEST_NAME:
        raise invalid(f"stream name is too long, maximum allowed is {naming.LONGEST_NAME}")
    if naming.size_of(config.get("description", "")) > naming.LONGEST_DESCRIPTION:
        raise invalid(f"stream description is too long, maximum allowed is {naming.LONGEST_DESCRIPTION}")
    if naming.metadata_size(config) > naming.LARGEST_METADATA:
        raise invalid(f"stream metadata exceeds maximum size of {naming.LARGEST_METADATA} bytes")


def _check_ages(max_age: int, window: int) -> None:
    if 0 < max_age < _SHORTEST_AGE:
        raise invalid("max age needs to be >= 100ms")
    if window < 0:
        raise invalid("duplicates window can not be negative")
    if max_age and window > max_age:
        raise invalid("duplicates window can not be larger then max age")
    if window < _SHORTEST_AGE:
        raise invalid("duplicates window needs to be >= 100ms")


def _check_subjects(config: Json) -> None:
    subjects = config["subjects"]
    for index, subject in enumerate(subjects):
        if not naming.is_subject(subject):
            raise invalid("invalid subject")
        if subject in subjects[:index]:
            raise invalid("duplicate subjects detected")
        if not config.get("no_ack"):
            _check_may_acknowledge(subject)
    for one, other in permutations(subjects, 2):
        if overlap(one, other):
            raise invalid(f'subject "{one}" overlaps with "{other}"')


def _check_may_acknowledge(subject: str) -> None:
    if subject == ">":
        raise invalid("capturing all subjects requires no-ack to be true")
    if covers("$JSC.>", subject) or (covers("$JS.>", subject) and not covers("$JS.EVENT.>", subject)):
        raise invalid("subjects that overlap with jetstream api require no-ack to be true")
    if covers("$SYS.>", subject) and not covers("$SYS.ACCOUNT.>", subject):
        raise invalid("subjects that overlap with system api require no-ack to be true")


def check_replicas(config: Json, brokers: int) -> None:
    if config["num_replicas"] > brokers == 1:
        raise ApiError(500, 10074, "replicas > 1 not supported in non-clustered mode")
    if config["num_replicas"] > brokers:
        raise ApiError(400, 10005, "no suitable peers for placement")


def check_update(old: Json, new: Json) -> None:
    cannot = "stream configuration update can not"
    if old["max_consumers"] != new["max_consumers"]:
        raise invalid(f"{cannot} change MaxConsumers")
    if old["storage"] != new["storage"]:
        raise invalid(f"{cannot} change storage type")
    if old["retention"] != new["retention"] and "workqueue" in (old["retention"], new["retention"]):
        raise invalid(f"{cannot} change retention policy to/from workqueue")
    if old["deny_delete"] and not new["deny_delete"]:
        raise invalid(f"{cannot} cancel deny message deletes")
    if old["deny_purge"] and not new["deny_purge"]:
        raise invalid(f"{cannot} cancel deny purge")
    if old["retention"] != new["retention"]:
        raise Unsupported("a change of a stream's retention")
