"""The rules that streams and consumers share for their names, subjects, descriptions and metadata."""

from ...protocol.server_rules import can_subscribe
from .base import Json

LONGEST_NAME = 255
LONGEST_DESCRIPTION = 4 * 1024
LARGEST_METADATA = 128 * 1024
_SPACES = set(" \t\r\n\f")


def is_name(name: str) -> bool:
    return bool(name) and not set(name) & {*_SPACES, ".", "*", ">"}


def has_path_separator(name: str) -> bool:
    return "/" in name or "\\" in name


def is_subject(subject: str) -> bool:
    return can_subscribe(subject) and not set(subject) & _SPACES


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def metadata_size(config: Json) -> int:
    return sum(size_of(key + value) for key, value in config.get("metadata", {}).items())
