"""JetStream's acknowledgements: the reply subject of a delivery says which message of which consumer it is."""

from typing import Literal

from . import words

AGAIN, IN_PROGRESS, GIVEN_UP = b"-NAK", b"+WPI", b"+TERM"
_PREFIX = "$JS.ACK."
_SHORT_FORM = 9


def is_ack_subject(subject: str) -> bool:
    return subject.startswith(_PREFIX) and subject.count(".") >= _SHORT_FORM - 1


def _stream_at(tokens: list[str]) -> int:
    """The long form has a domain and an account before the stream, the consumer and the number of deliveries."""
    return 2 if len(tokens) == _SHORT_FORM else 4


def consumer_in(ack_subject: str) -> str:
    """As "stream.consumer"."""
    tokens = ack_subject.split(".")
    return ".".join(tokens[_stream_at(tokens) :][:2])


def message_in(ack_subject: str) -> tuple[str, str]:
    """What the deliveries of one message share: the consumer, and its number in the stream."""
    tokens = ack_subject.split(".")
    return consumer_in(ack_subject), tokens[_stream_at(tokens) + 3]


def deliveries_in(ack_subject: str) -> int:
    tokens = ack_subject.split(".")
    return int(tokens[_stream_at(tokens) + 2])


def as_redelivery(reply: str) -> str:
    if not is_ack_subject(reply):
        return reply
    tokens = reply.split(".")
    deliveries = _stream_at(tokens) + 2
    tokens[deliveries] = str(int(tokens[deliveries]) + 1)
    return ".".join(tokens)


def ends_delivery(payload: bytes) -> bool:
    """Whether this answer tells JetStream not to deliver the message again."""
    return not payload or payload.startswith((b"+ACK", GIVEN_UP, b"+NXT"))


def effect_of(subject: str, payload: bytes) -> Literal["ack", "commit", "publish"] | None:
    """The kind of effect that publishing this has. Other talk with the broker itself has none."""
    if is_ack_subject(subject):
        return None if payload.startswith((AGAIN, IN_PROGRESS)) else "ack"
    if words.is_for_a_bucket(subject):
        return "commit"
    return None if words.is_for_the_server(subject) else "publish"
