"""What nats-server makes of subjects. It takes more than a contract may say, and a published wildcard is plain text."""

import re
from functools import lru_cache

from .subjects import has_wildcard
from .wire import Publish

_RESERVED_SUBJECT = re.compile(r"_GR_\..")
_RESERVED_REPLY = re.compile(r"_R_\.|_GR_\..|\$JS\.ACK\..")


def can_subscribe(pattern: str) -> bool:
    tokens = pattern.split(".")
    return all(tokens) and ">" not in tokens[:-1]


@lru_cache(maxsize=8192)
def matches(pattern: str, subject: str) -> bool:
    wanted, tokens = pattern.split("."), subject.split(".")
    if not all(tokens):
        return False
    for want, token in zip(wanted, tokens, strict=False):
        if want == ">":
            return True
        if want not in ("*", token):
            return False
    return len(wanted) == len(tokens)


def is_literal(subject: str) -> bool:
    return can_subscribe(subject) and not has_wildcard(subject)


def violation(message: Publish) -> str | None:
    """Why no client may publish this."""
    if _RESERVED_SUBJECT.match(message.subject):
        return f"Permissions Violation for Publish to {_quoted(message.subject)}"
    if _RESERVED_REPLY.match(message.reply):
        return f"Permissions Violation for Publish with Reply of {_quoted(message.reply)}"
    return None


def _quoted(text: str) -> str:
    """As Go's %q does."""
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character.isprintable():
        return "\\" + character if character in '"\\' else character
    raw = character.encode(errors="surrogateescape")
    return f"\\x{raw[0]:02x}" if len(raw) == 1 else f"\\u{ord(character):04x}"
