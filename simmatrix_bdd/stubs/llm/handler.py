"""From an HTTP request to the script, and from its reply back to HTTP."""

import asyncio
import json
from contextlib import AbstractContextManager
from typing import Any, Protocol

from aiohttp import web

from ...contract.keys.llm import Reply
from ...errors import CannotTell, FleetFailure
from .dialects import DIALECTS, Dialect, Ollama, OpenAi
from .request import ModelRequest, read_body
from .script import ReplyScript, Unscripted

_NONSENSE = '{"the scripted model": answers nonsense'


class ServedModel(Protocol):
    script: ReplyScript

    def in_flight(self, api: str, body: dict[str, Any]) -> AbstractContextManager[ModelRequest]: ...

    def fail(self, failure: Exception) -> None: ...


async def handle(model: ServedModel, http: web.BaseRequest) -> web.StreamResponse:
    try:
        return await _serve(model, http)
    except ConnectionError:  # the agent may be killed at any moment
        return web.Response(status=499)
    except Exception as error:  # the agent would take it for a provider's failure, and the case might pass
        model.fail(CannotTell(f"the scripted model broke on {http.path}: {error!r}"))
        raise


async def _serve(model: ServedModel, http: web.BaseRequest) -> web.StreamResponse:
    dialect = DIALECTS.get(http.path)
    if dialect is None or http.method != "POST":
        problem = f"the scripted model got {http.method} {http.path}, and serves only POST {' and '.join(DIALECTS)}"
        if http.method == "POST":  # clients look around with GET, and get by without an answer
            model.fail(CannotTell(problem))
        return _error(OpenAi(), 404, problem)
    raw = await http.content.read()
    try:
        body = read_body(raw, needs_messages=not isinstance(dialect, Ollama))
    except ValueError as error:
        model.fail(FleetFailure(f"The model got a bad request on {http.path}: {error}", symptom="a bad request"))
        return _error(dialect, 400, str(error))
    if isinstance(dialect, Ollama) and not body.get("messages"):
        return web.json_response(dialect.loaded(body))
    with model.in_flight(dialect.name, body) as request:
        try:
            reply = model.script.take(request)
        except Unscripted as error:
            model.fail(
                FleetFailure(f"The model got a request that is not in its script: {error}", symptom="unscripted")
            )
            return _error(dialect, 500, str(error))
        if reply.delay:
            await asyncio.sleep(reply.delay)
        if reply.timeout:
            await asyncio.Event().wait()
    return await _answer(http, dialect, body, reply)


async def _answer(http: web.BaseRequest, dialect: Dialect, body: dict[str, Any], reply: Reply) -> web.StreamResponse:
    if reply.error:
        return _error(dialect, reply.error, f'scripted error {reply.error} for the model "{body["model"]}"')
    if not (dialect.streams_by_default if body.get("stream") is None else body["stream"]):
        return web.json_response(text=_NONSENSE if reply.nonsense else json.dumps(dialect.whole(body, reply)))
    texts = [_NONSENSE] if reply.nonsense else map(json.dumps, dialect.chunks(body, reply))
    response = web.StreamResponse(headers={"Content-Type": dialect.stream_type, "Cache-Control": "no-cache"})
    await response.prepare(http)
    await response.write_eof(("".join(map(dialect.frame, texts)) + dialect.end_of_stream()).encode())
    return response


def _error(dialect: Dialect, status: int, message: str) -> web.Response:
    return web.json_response(dialect.error(status, message), status=status)
