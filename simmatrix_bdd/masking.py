"""Keeps secrets out of all that is shown or saved.

`contract/secret_values.py` finds the secrets and tells them to `hide`. What the checks read stays as it is: a text is
masked only on its way out, and always before it is cut short, since half a secret is no longer recognised.
"""

import re
from collections.abc import Iterable
from functools import cache

MASK = "***"
_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s@/]+(?=@)|(\bpassword=)[^\s&]+")
_WORD = re.compile(r".{1,7}|[a-z]{1,12}", re.DOTALL)
"""A secret that could also be a part of ordinary text."""
_SHORTEST_WORD = 4
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_AFTER_A_NAME = r"""(?P<name>(?i:secret|token|key|pass|password|pwd|bearer)["']?[=: ] ?["']?)"""
_ESCAPES = {" ": r"\+", "\n": r"\\+n", "\r": r"\\+r", "\t": r"\\+t"}
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}

_secrets: dict[str, str] = {}
"""Each value, with the variable that stands for it in files, if one does."""
_public: set[str] = set()


def hide(value: str, variable: str = "") -> None:
    """From now on, in this process."""
    if value and not _secrets.get(value):
        _secrets[value] = variable


def never_hide(words: Iterable[str]) -> None:
    """The names in a contract. A password that is also an agent's name must not blot out that name."""
    _public.update(words)


def is_word(value: str) -> bool:
    return bool(_WORD.fullmatch(value))


def mask(text: str) -> str:
    """With *** for every secret, and for whatever stands where a password does."""
    for value in _hidden():
        text = _replace(value, MASK, text)
    return _PASSWORD.sub(rf"\1\2{MASK}", text) if "://" in text or "password=" in text else text


def name_secrets(text: str) -> str:
    """With <env.NAME> for each secret, for a file in which it matters which one stood there."""
    for value in _hidden():
        if variable := _secrets[value]:
            text = _replace(value, f"<env.{variable}>", text)
    return text


def _hidden() -> list[str]:
    """The longest first, as one may hold another."""
    return sorted((value for value in list(_secrets) if value not in _public), key=len, reverse=True)


def _replace(value: str, label: str, text: str) -> str:
    if _longest_plain_part(value) not in text:
        return text
    return _pattern(value).sub(lambda found: found.groupdict().get("name", "") + label, text)


@cache
def _longest_plain_part(value: str) -> str:
    """No escaping changes it, so it is a quick test."""
    return str(max(re.split(r"[^A-Za-z0-9]", value), key=len))


@cache
def _pattern(value: str) -> re.Pattern[str]:
    spelled = "".join(map(_spellings, value))
    if not is_word(value):
        return re.compile(spelled)
    before = _WORD_START if len(value) >= _SHORTEST_WORD else _AFTER_A_NAME
    return re.compile(f"{before}{spelled}(?![A-Za-z0-9])")


def _spellings(char: str) -> str:
    """As it is, and as JSON, Python, a URL or HTML escape it."""
    if char.isascii() and char.isalnum():
        return char
    utf8, utf16 = char.encode(errors="replace"), char.encode("utf-16-be", "replace")
    escaped = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(rf"\\+x{byte:02x}" for byte in utf8),
        "".join(rf"\\+u{unit}" for unit in utf16.hex(" ", 2).split()),
        f"&#0*{ord(char)};|&#x0*{ord(char):x};",
    ]
    if char in _ESCAPES:
        escaped.append(_ESCAPES[char])
    if char in _ENTITIES:
        escaped.append(f"&{_ENTITIES[char]};")
    return rf"(?:(?i:{'|'.join(escaped)})|\\{{0,7}}{re.escape(char)})"
