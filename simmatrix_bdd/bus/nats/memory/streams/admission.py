"""Decides whether a stream accepts a published message."""

from collections import deque

from .....history.entries import Message
from ..jetstream.base import ApiError, Json
from .store import Store

_LARGEST_HEADERS = 2**16 - 1


def check_expectations(store: Store, subject: str, asked: dict[str, str], last_id: str) -> None:
    """Of what the stream held before, as the headers state them."""
    if expected := asked.get("Nats-Expected-Last-Subject-Sequence"):
        _check_sequence(expected, store.latest(subject))
    if expected := asked.get("Nats-Expected-Last-Sequence"):
        _check_sequence(expected, store.last_seq)
    if asked.get("Nats-Expected-Last-Msg-Id", last_id) != last_id:
        raise ApiError(400, 10070, f"wrong last msg ID: {last_id}")


def _check_sequence(expected: str, last: int) -> None:
    if not (expected.isascii() and expected.isdigit() and int(expected) == last):
        raise ApiError(400, 10071, f"wrong last sequence: {last}")


def check_size(config: Json, message: Message) -> None:
    if 0 < config["max_msg_size"] < len(message.headers) + len(message.payload):
        raise ApiError(400, 10054, "message size exceeds maximum allowed")
    if len(message.headers) > _LARGEST_HEADERS:
        raise ApiError(400, 10097, "header size exceeds maximum allowed of 64k")


def check_room(config: Json, store: Store, message: Message) -> None:
    """A full stream that discards new messages still takes one that pushes out a larger one of its own subject."""
    if config["discard"] != "new":
        return
    own = store.by_subject.get(message.subject, deque())
    replaces = 0 < config["max_msgs_per_subject"] <= len(own)
    if replaces and config.get("discard_new_per_subject"):
        raise ApiError(503, 10077, "maximum messages per subject exceeded")
    if 0 < config["max_msgs"] <= len(store.messages) and not replaces:
        raise ApiError(503, 10077, "maximum messages exceeded")
    size = store.size_of(message)
    if 0 < config["max_bytes"] <= store.bytes + size:
        freed = store.size_of(store.messages[own[0]].message) if replaces else 0
        if freed < size or (freed == size and not store.is_in_memory):
            raise ApiError(503, 10077, "maximum bytes exceeded")
