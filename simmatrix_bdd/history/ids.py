"""What ids and times look like."""

import re

_HEX = "[0-9a-fA-F]"
ID = rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|{_HEX}{{32}}|[0-7][0-9A-HJKMNP-TV-Z]{{25}}"
"""A UUID, with or without its hyphens, or a ULID."""
TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_WHOLE_ID = re.compile(rf"(?<![0-9A-Za-z])(?:{ID})(?![0-9A-Za-z])")


def spelled_alike(identity: str) -> str:
    """A UUID is the same id with and without its hyphens."""
    return identity.replace("-", "").lower()


def drawn_ids_in(text: str) -> frozenset[str]:
    return frozenset(map(spelled_alike, _WHOLE_ID.findall(text)))
