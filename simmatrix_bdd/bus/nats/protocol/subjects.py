"""NATS subjects and their wildcards: `*` is one token, `>` is one or more at the end."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat


def is_valid(subject: str) -> bool:
    tokens = subject.split(".")
    return all(token and token.isprintable() and " " not in token for token in tokens) and ">" not in tokens[:-1]


def has_wildcard(subject: str) -> bool:
    return any(token in ("*", ">") for token in subject.split("."))


@lru_cache(maxsize=8192)
def covers(pattern: str, subject: str) -> bool:
    """Whether `pattern` receives all that `subject` does. For a plain subject: whether it matches."""
    wanted, tokens = pattern.split("."), subject.split(".")
    for want, token in zip(wanted, tokens, strict=False):
        if want == ">":
            return True
        if token == ">" or want not in ("*", token):
            return False
    return len(wanted) == len(tokens)


def any_covers(patterns: Iterable[str], subject: str) -> bool:
    return any(map(covers, patterns, repeat(subject)))


def overlap(first: str, second: str) -> bool:
    """Whether some subject matches both patterns."""
    left, right = first.split("."), second.split(".")
    for one, other in zip(left, right, strict=False):
        if ">" in (one, other):
            return True
        if one != other and "*" not in (one, other):
            return False
    return len(left) == len(right)
