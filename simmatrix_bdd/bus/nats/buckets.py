"""Reads a key-value bucket. No consumer is made, so agents cannot tell."""

import base64
import re
from contextlib import suppress

from ...history.tables import MissingTable, Table
from .jetstream import NO_SUCH_MESSAGE, NO_SUCH_STREAM, Ask, Json, result_of

_REMOVED = re.compile(rb"^(?:KV-Operation: *(?:DEL|PURGE)|Nats-Marker-Reason:)", re.MULTILINE)


class Bucket:
    def __init__(self, name: str, api: Ask) -> None:
        self._name, self._api = name, api
        self._stream, self._prefix = f"KV_{name}", f"$KV.{name}."
        self._latest: dict[str, Json] = {}
        """The last message of each subject, as far as `_state` goes."""
        self._state: Json = {}

    def rows(self) -> Table | MissingTable:
        info = result_of(self._api, f"STREAM.INFO.{self._stream}", expected=NO_SUCH_STREAM)
        if not info:
            return MissingTable(f'there is no bucket "{self._name}"')
        state = {key: info["state"][key] for key in ("messages", "last_seq", "last_ts")} | {"made": info["created"]}
        if state != self._state:
            self._catch_up(state)
        kept = {subject: m for subject, m in self._latest.items() if not _REMOVED.search(_decoded(m, "hdrs"))}
        return Table(("key", "value"), [(s.removeprefix(self._prefix), _value(kept[s])) for s in sorted(kept)])

    def _catch_up(self, state: Json) -> None:
        if state["made"] != self._state.get("made") or state["last_seq"] < self._state["last_seq"]:
            self._latest, self._state = {}, {}
        seen = self._state.get("last_seq", 0)
        while seen < state["last_seq"] and (message := self._message_after(seen)):
            self._latest[message["subject"]], seen = message, message["seq"]
        left = self._subjects()  # a value that expires leaves no message behind
        self._latest = {subject: message for subject, message in self._latest.items() if subject in left}
        self._state = state

    def _message_after(self, number: int) -> Json | None:
        wanted = {"seq": number + 1, "next_by_subj": f"{self._prefix}>"}
        answer = result_of(self._api, f"STREAM.MSG.GET.{self._stream}", wanted, expected=NO_SUCH_MESSAGE)
        return answer["message"] if answer else None

    def _subjects(self) -> set[str]:
        found: set[str] = set()
        while True:
            wanted = {"subjects_filter": f"{self._prefix}>", "offset": len(found)}
            info = result_of(self._api, f"STREAM.INFO.{self._stream}", wanted, expected=NO_SUCH_STREAM) or {"state": {}}
            page = set(info["state"].get("subjects") or ()) - found
            found |= page
            if not page or len(found) >= info.get("total", 0):
                return found


def _decoded(message: Json, part: str) -> bytes:
    return base64.b64decode(message.get(part) or "")


def _value(message: Json) -> str | bytes:
    value = _decoded(message, "data")
    with suppress(UnicodeDecodeError):
        return value.decode()
    return value
