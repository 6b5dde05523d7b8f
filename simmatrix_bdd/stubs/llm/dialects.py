"""A reply as each provider puts it on the wire. Token counts are counts of words."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Protocol

from ...contract.keys.llm import Reply

Json = dict[str, Any]


class Dialect(Protocol):
    name: str
    stream_type: str
    streams_by_default: bool

    def whole(self, body: Json, reply: Reply) -> Json: ...

    def chunks(self, body: Json, reply: Reply) -> Iterator[Json]: ...

    def frame(self, text: str) -> str:
        """One chunk of a stream."""

    def end_of_stream(self) -> str: ...

    def error(self, status: int, message: str) -> Json: ...


def _words(text: str | None) -> list[str]:
    """Pieces that join to the text. Streams send them one by one, so a client that keeps only one is found out."""
    return re.findall(r"\s*\S+|\s+", text or "")


def _tokens(body: Json, reply: Reply) -> tuple[int, int]:
    asked = sum(len(str(message.get("content") or "").split()) for message in body["messages"])
    return asked, len(_words(reply.text)) + len(reply.tool_call)


class OpenAi:
    name = "openai"
    stream_type = "text/event-stream"
    streams_by_default = False

    def whole(self, body: Json, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
        if reply.tool_call:
            message["tool_calls"] = self._calls(reply)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish(reply)}
        return self._head(body, "chat.completion") | {"choices": [choice], "usage": self._usage(body, reply)}

    def chunks(self, body: Json, reply: Reply) -> Iterator[Json]:
        head = self._head(body, "chat.completion.chunk")

        def chunk(delta: Json, finish: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": None if reply.text is None else ""})
        for word in _words(reply.text):
            yield chunk({"content": word})
        for index, call in enumerate(self._calls(reply)):
            function = call["function"]
            yield chunk({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
            for piece in _words(function["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, self._finish(reply))
        if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
            yield head | {"choices": [], "usage": self._usage(body, reply)}

    def frame(self, text: str) -> str:
        return f"data: {text}\n\n"

    def end_of_stream(self) -> str:
        return self.frame("[DONE]")

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def _head(self, body: Json, kind: str) -> Json:
        identity = f"chatcmpl-{secrets.token_hex(16)}"
        return {"id": identity, "object": kind, "created": int(time.time()), "model": body["model"]}

    def _calls(self, reply: Reply) -> list[Json]:
        return [
            {
                "id": f"call_{secrets.token_hex(16)}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in reply.tool_call
        ]

    def _finish(self, reply: Reply) -> str:
        return "tool_calls" if reply.tool_call else "stop"

    def _usage(self, body: Json, reply: Reply) -> Json:
        asked, said = _tokens(body, reply)
        return {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}


class Ollama:
    name = "ollama"
    stream_type = "application/x-ndjson"
    streams_by_default = True

    def whole(self, body: Json, reply: Reply) -> Json:
        return self._line(body, reply.text or "", reply) | self._done(body, reply)

    def chunks(self, body: Json, reply: Reply) -> Iterator[Json]:
        for word in _words(reply.text):
            yield self._line(body, word)
        if reply.tool_call:
            yield self._line(body, "", reply)
        yield self._line(body, "") | self._done(body, reply)

    def frame(self, text: str) -> str:
        return f"{text}\n"

    def end_of_stream(self) -> str:
        return ""

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def loaded(self, body: Json) -> Json:
        """A chat with no messages only loads the model, or with `keep_alive: 0` unloads it."""
        reason = "unload" if body.get("keep_alive") in (0, "0", "0s", "0m") else "load"
        return self._line(body, "") | {"done": True, "done_reason": reason}

    def _line(self, body: Json, content: str, calls_of: Reply | None = None) -> Json:
        message: Json = {"role": "assistant", "content": content}
        if calls_of and calls_of.tool_call:
            message["tool_calls"] = [{"function": call.model_dump()} for call in calls_of.tool_call]
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        return {"model": body["model"], "created_at": now, "message": message, "done": False}

    def _done(self, body: Json, reply: Reply) -> Json:
        asked, said = _tokens(body, reply)
        took = max(1, round(reply.delay * 1e9))  # clients divide by it, for tokens a second
        counts = {"prompt_eval_count": asked, "eval_count": said, "eval_duration": took, "total_duration": took}
        return {"done": True, "done_reason": "stop", **counts}


DIALECTS: dict[str, Dialect] = {"/v1/chat/completions": OpenAi(), "/api/chat": Ollama()}
