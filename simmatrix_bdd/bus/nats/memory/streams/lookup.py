"""Requests for a single message of a stream: through the API, and directly."""

import base64

from ...protocol.wire import Publish
from ..jetstream import fields
from ..jetstream.base import ApiError, Json, timestamp, without_empty
from ..jetstream.headers import status, with_headers
from .store import Store, Stored
from .stream import Stream

_KINDS = {"seq": fields.unsigned, "last_by_subj": fields.text, "next_by_subj": fields.text}


def read_request(body: Json) -> Json:
    return fields.read(body, _KINDS, "{} in a request for a message")


def is_contradictory(asked: Json) -> bool:
    return "last_by_subj" in asked and len(asked) > 1


def find(store: Store, asked: Json) -> Stored | None:
    if "last_by_subj" in asked:
        return store.messages.get(store.latest(asked["last_by_subj"]))
    if "next_by_subj" in asked:
        return next(store.matching([asked["next_by_subj"]], asked.get("seq", 0)), None)
    return store.messages.get(asked["seq"])


def as_json(stored: Stored) -> Json:
    message = stored.message
    parts = {"hdrs": base64.b64encode(message.headers).decode(), "data": base64.b64encode(message.payload).decode()}
    return {"subject": message.subject, "seq": stored.seq, "time": timestamp(stored.time)} | without_empty(parts)


def get_directly(stream: Stream, subject: str, payload: bytes, inbox: str) -> Publish:
    """The answer to DIRECT.GET. `subject` is what follows the stream's name there, if anything does."""
    if subject and payload:
        return status(inbox, "408 Bad Request")
    try:
        asked = {"last_by_subj": subject} if subject else read_request(fields.parse(payload))
    except ApiError:
        return status(inbox, "408 Malformed Request")
    if not asked:
        return status(inbox, "408 Empty Request")
    if is_contradictory(asked):
        return status(inbox, "408 Bad Request")
    stored = find(stream.store, asked)
    if not stored:
        return status(inbox, "404 Message Not Found")
    about = {
        "Nats-Stream": stream.name,
        "Nats-Subject": stored.message.subject,
        "Nats-Sequence": stored.seq,
        "Nats-Time-Stamp": timestamp(stored.time),
    }
    return Publish(inbox, "", with_headers(stored.message.headers, about), stored.message.payload)
