"""What counts as an id. There are two grades, since a wrong guess costs more in one place than in another.

A *drawn* id is a UUID or a ULID. Comparisons rename these, which would hide a defect in anything else.
A *possible* id is any run of six or more letters and digits with a digit. These only suggest what caused what.
"""

import re

from .entries import SeenMessage

_HEX = "[0-9a-fA-F]"
_UUID = rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
DRAWN_ID = rf"{_UUID}|{_HEX}{{32}}|[0-7][0-9A-HJKMNP-TV-Z]{{25}}"

_DRAWN = re.compile(rf"(?<![0-9A-Za-z])(?:{DRAWN_ID})(?![0-9A-Za-z])")
_POSSIBLE = re.compile(rf"{_UUID}|[0-9a-z]{{6,}}".encode())
_IN_A_SUBJECT = re.compile(r"(?!v\d+$).*\d.*|\w{20,}")
_VARYING = re.compile(r"[\w.:+-]*\d[\w.:+-]*")
_BYTES_SEARCHED = 65_536


def spelled_alike(identity: str) -> str:
    """A UUID is the same id with and without its hyphens."""
    return identity.replace("-", "").lower()


def as_id(value: object) -> str:
    """A column's value as an id. A drawn one has one spelling, though stores keep it as text or as bytes."""
    text = value.hex() if isinstance(value, bytes) else str(value)
    return spelled_alike(text) if _DRAWN.fullmatch(text) else text


def drawn_ids_in(text: str) -> frozenset[str]:
    return frozenset(map(spelled_alike, _DRAWN.findall(text)))


def possible_ids_in(data: bytes) -> set[bytes]:
    """They are found in any encoding that leaves text as it is."""
    words = _POSSIBLE.findall(data[:_BYTES_SEARCHED].lower())
    return {word.replace(b"-", b"") for word in words if not word.isalpha()}


def possible_ids_of(message: SeenMessage, channel: str) -> set[bytes]:
    """In its payload, in its headers or path, and in the tokens of its subject that vary."""
    varying = message.subject.encode(errors="replace") if channel != message.subject else b""
    return possible_ids_in(message.payload) | possible_ids_in(b" ".join((varying, message.headers)))


def shape_of(text: str) -> str:
    """What texts of one kind share: all but their numbers, times and ids."""
    return _VARYING.sub("#", text)


def may_be_an_id(token: str) -> bool:
    """Of a subject's token that was seen to vary, so that less is enough: any digit, unless it is a version."""
    return bool(_IN_A_SUBJECT.fullmatch(token))
