"""The fields of a payload, by name or dotted path, as `vary` names them."""

from copy import deepcopy
from enum import Enum
from typing import Any

Absent = Enum("Absent", "ABSENT")
ABSENT = Absent.ABSENT
"""In place of a value: the field is left out."""


def place_of(payload: Any, path: str) -> tuple[Any, str | int] | None:
    """The object or list that holds the field, and its key there. A key may have dots of its own."""
    if isinstance(payload, dict):
        members: dict[str, Any] = {key: key for key in payload}
    else:
        members = {str(index): index for index in range(len(payload))} if isinstance(payload, list) else {}
    if path in members:
        return payload, members[path]
    for name, key in members.items():
        if path.startswith(f"{name}.") and (place := place_of(payload[key], path.removeprefix(f"{name}."))):
            return place
    return None


def with_field(payload: Any, path: str, value: Any) -> Any:
    """A copy. Raises KeyError if there is no such field."""
    changed = deepcopy(payload)
    if not (place := place_of(changed, path)):
        raise KeyError(path)
    holder, key = place
    if value is ABSENT:
        del holder[key]
    else:
        holder[key] = value
    return changed
