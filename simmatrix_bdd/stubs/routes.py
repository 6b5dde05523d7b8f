"""Which route of a stub a call takes, and what that route answers."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote

from ..contract.keys.stubs import Stub, StubRoute
from ..contract.payloads import make_payload
from ..contract.placeholders import fill_text


@dataclass(frozen=True)
class StubReply:
    status: int
    headers: dict[str, str]
    body: bytes


FAILURE = StubReply(500, {"Content-Type": "application/json"}, b'{"error": "this stub is failing, as the case says"}')


def find_route(stub: Stub, line: str) -> str | None:
    """The first that matches. A call may have more in its query than the route names."""
    method, path, query = _parts(line)
    for pattern in stub.routes:
        own_method, own_path, own_query = _parts(pattern)
        wanted = "[^/]*".join(re.escape(piece) for piece in own_path.split("*"))
        if own_method == method and re.fullmatch(wanted, path) and own_query <= query:
            return pattern
    return None


def _parts(line: str) -> tuple[str, str, set[tuple[str, str]]]:
    method, target = line.split(maxsplit=1)
    path, _, query = target.strip().partition("?")
    segments = [unquote(segment).replace("/", "%2F") for segment in path.split("/")]
    return method, "/".join(segments), set(parse_qsl(query, keep_blank_values=True))


def read_input(body: bytes, content_type: str) -> Any:
    """JSON as its value, a form as a mapping, and anything else as text."""
    text = body.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return dict(parse_qsl(text)) if content_type == "application/x-www-form-urlencoded" else text


def reply_of(route: StubRoute, values: Mapping[str, Any]) -> StubReply:
    if route.text is not None:
        headers, body = {"Content-Type": "text/plain; charset=utf-8"}, fill_text(route.text, values)
    elif route.body is not None:
        headers, body = {"Content-Type": "application/json"}, make_payload(route.body, values).decode()
    else:
        headers, body = {}, ""
    headers |= {name.title(): fill_text(text, values) for name, text in route.headers.items()}
    return StubReply(route.status, headers, body.encode(errors="replace"))
