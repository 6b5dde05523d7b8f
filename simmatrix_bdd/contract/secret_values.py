"""Which values of the caller's environment are secrets: those that a name calls one, and the passwords in URLs."""

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from ..masking import hide, is_word, never_hide
from .keys.fleet import Contract

_PARTS_OF_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_ANYWHERE = re.compile(r"\w*(secrets?|token|passwords?|passwd|passphrase|credentials?|apikeys?)|authorization")
_SECRET_AT_THE_END = re.compile(r"\w*keys?|pass|pwd|pw|pin|pat|auth|bearer|basic|cookie|creds|jwt|signature")
_ABOUT_A_SECRET = re.compile(r"file|path|dir|url|uri|endpoint|name|type|header|ttl|limit|length|timeout|enabled")
_FOLDERS = ("PWD", "OLDPWD")
_SWITCHES = ("true", "false", "none", "null", "yes", "no", "on", "off")
_VARIABLE = re.compile(r"""\benv\s*(?:\.get\(\s*['"]|\[\s*['"]|\.)(\w+)""")
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_NAME_BEFORE = re.compile(r"""([\w-]+)["']?(?:\s*[=:]\s*|\s+)["']?$""")
_PASSWORD_BEGINS = re.compile(r"://[^\s:/@]*:$")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_PARAMETER = re.compile(r"(?:^|[?&; ])([\w-]+)=([^\s&;]+)")
_SHORTEST_PIECE = 8


def hide_secrets(contract: Contract) -> None:
    """Every variable counts, whether the contract names it or not, because agents inherit them all."""
    named = _variables_of(contract)
    for name, value in sorted(os.environ.items(), key=lambda item: (item[0] not in named, item[0])):
        for secret in _secrets_in(value, named.get(name) or says_secret(name)):
            # Elsewhere the same word may be no secret, and a golden has to hold there too.
            is_certain = not is_word(secret) or (name in named and secret == value)
            hide(secret, name if is_certain else "")


@cache
def says_secret(name: str) -> bool:
    """Of a variable, a header, a key or a flag."""
    parts = [part.lower() for part in _PARTS_OF_A_NAME.findall(name)]
    if not parts or name in _FOLDERS or _ABOUT_A_SECRET.fullmatch(parts[-1]):
        return False
    is_nats_seed = parts[-1] == "seed" and bool({"nkey", "nkeys", "nats"} & set(parts))
    return is_nats_seed or bool(_SECRET_AT_THE_END.fullmatch(parts[-1])) or any(map(_SECRET_ANYWHERE.fullmatch, parts))


@lru_cache(maxsize=1024)
def _secrets_in(value: str, is_secret: bool) -> list[str]:
    found = []
    if is_secret and value.strip().lower() not in _SWITCHES:
        pieces = [*value.splitlines(), *re.findall(r"(?i)^(?:bearer|basic|token) (.+)", value)]
        found += [value, value.strip(), *(piece for piece in pieces if len(piece) >= _SHORTEST_PIECE)]
    passwords = _URL_PASSWORD.findall(value) + [text for name, text in _PARAMETER.findall(value) if says_secret(name)]
    return [*found, *passwords, *map(unquote, passwords)]


@lru_cache(maxsize=64)
def _variables_of(contract: Contract) -> dict[str, bool]:
    """Each variable that the contract names, and whether something that takes it says that it is a secret."""
    data = contract.model_dump(by_alias=True, exclude_unset=True, warnings=False)
    named: dict[str, bool] = {}
    for key, text, is_secret in _texts(data):
        never_hide(word for word in re.findall(r"\w+", f"{key} {_URL_PASSWORD.sub('', text)}") if is_word(word))
        for placeholder in _PLACEHOLDER.finditer(text):
            is_taken = is_secret or _announces_secret(text[: placeholder.start()], text[placeholder.end() :])
            for name in _VARIABLE.findall(placeholder[0]):
                named[name] = named.get(name, False) or is_taken
    return named


def _texts(
    value: Any, key: str = "", is_secret: bool = False, is_json: bool = False
) -> Iterator[tuple[str, str, bool]]:
    """Each text with its key, and whether that key, one above it in a payload, or the flag before it says secret."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield str(name), "", False
            is_inner_secret = says_secret(str(name)) or (is_json and is_secret)
            yield from _texts(inner, str(name), is_inner_secret, is_json or name in ("payload", "json"))
    elif isinstance(value, list | tuple):
        for before, item in zip(("", *value), value, strict=False):
            is_flag = isinstance(before, str) and re.fullmatch(r"--?[\w-]+", before)
            yield from _texts(item, key, is_secret or bool(is_flag and says_secret(before)), is_json)
    elif isinstance(value, str):
        yield key, value, is_secret


def _announces_secret(before: str, after: str) -> bool:
    """As in `--token={{ env.X }}`, `Bearer {{ env.X }}` and `nats://me:{{ env.X }}@host`."""
    before = _PLACEHOLDER.sub("x", before)[-200:]
    if _PASSWORD_BEGINS.search(before) and after.startswith("@"):
        return True
    name = _NAME_BEFORE.search(before)
    return bool(name and says_secret(name[1]))
