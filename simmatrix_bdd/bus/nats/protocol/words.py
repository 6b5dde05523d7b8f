"""The subjects and headers that NATS reserves, and what each means to the harness."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

JETSTREAM_API = "$JS.API.>"
NO_RESPONDERS = b"NATS/1.0 503\r\n\r\n"
NOBODY = "_INBOX.simmatrix.nobody"
MESSAGE_ID = "Nats-Msg-Id"
INBOX_IN_TEXT = r"_INBOX(?:\.[\w-]+)+"

_INBOX = "_INBOX."
_BUCKETS = ("$KV.", "$O.")
_PULL = "$JS.API.CONSUMER.MSG.NEXT."
_POLLING = re.compile(r"\$JS\.API\.(CONSUMER\.MSG\.NEXT|\w+\.(INFO|NAMES))\b")
_PUT = re.compile(r"(?:^|\.)\$KV\.([\w-]+)\.")
_GET = re.compile(r"\$JS\.API\.(?:DIRECT\.GET|STREAM\.MSG\.GET)\.(?:KV|OBJ)_([\w-]+)")
_MESSAGE_ID = re.compile(rb"^Nats-Msg-Id: *([^\r]*)", re.MULTILINE)
_SERVICE_ERROR = re.compile(rb"^Nats-Service-Error-Code: *(\d*)", re.MULTILINE | re.IGNORECASE)


def new_inbox(random: Random) -> str:
    return f"{_INBOX}{random.getrandbits(88):022x}"


def is_inbox(subject: str) -> bool:
    """Whether it has the prefix that clients give their reply subjects unless they are told otherwise."""
    return subject.startswith(_INBOX)


def is_for_the_server(subject: str) -> bool:
    return subject.startswith("$")


def is_for_a_bucket(subject: str) -> bool:
    return subject.startswith(_BUCKETS)


def is_for_jetstream(subject: str) -> bool:
    return subject.startswith(("$JS.", *_BUCKETS))


def is_plumbing(subject: str) -> bool:
    """Whether it carries a reply, or a call of one of the server's own APIs."""
    return is_inbox(subject) or is_for_jetstream(subject) or subject.startswith("$SRV.")


def is_polling(subject: str) -> bool:
    """Whether it only asks JetStream for messages or for information."""
    return bool(_POLLING.match(subject))


def awaits_an_answer(reply: str) -> bool:
    """Whether a client listens on this reply subject. That of a JetStream delivery leads to the server."""
    return bool(reply) and not is_for_jetstream(reply)


def pulled_consumer(subject: str) -> str | None:
    """The "stream.consumer" that a message on this subject asks for messages, if it does."""
    return subject.removeprefix(_PULL) if subject.startswith(_PULL) else None


def is_about_a_consumer(subject: str) -> bool:
    return subject.startswith("$JS.API.CONSUMER.")


def deliver_subject_in(request: Any) -> str | None:
    """Where the push consumer that this request creates will send its messages."""
    match request:
        case {"config": {"deliver_subject": str(subject)}}:
            return subject
    return None


def stream_of_bucket(bucket: str) -> str:
    return f"KV_{bucket}"


def subjects_of_bucket(bucket: str) -> str:
    return f"$KV.{bucket}.>"


def bucket_written(subject: str) -> str | None:
    return put[1] if (put := _PUT.search(subject)) else None


def bucket_command(subject: str) -> tuple[str, str] | None:
    """The bucket, of keys or of objects, and `get` or `put`."""
    if get := _GET.match(subject):
        return get[1], "get"
    return (subject.split(".")[1], "put") if is_for_a_bucket(subject) else None


def message_id(headers: bytes) -> str:
    """By which a stream drops a second copy."""
    return found[1].decode(errors="replace") if (found := _MESSAGE_ID.search(headers)) else ""


def header_block(headers: Mapping[str, str], first_line: str = "NATS/1.0") -> bytes:
    """Headers as they are on the wire. NATS took their form from HTTP, so only the first line differs."""
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode(errors="surrogateescape")


def says_no_responders(headers: bytes) -> bool:
    return headers.startswith(NO_RESPONDERS.rstrip())


def service_error(headers: bytes) -> str | None:
    """The code with which the services API marks a reply as an error. It may be empty."""
    return found[1].decode() if (found := _SERVICE_ERROR.search(headers)) else None
