"""Sending signals: on the bus, by HTTP or by command."""

import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

from ..backends.base import OneShotProgram, Sharing, World, fixed_placeholders
from ..bus.nats.protocol import words
from ..contract import Contract
from ..contract.fields import with_field
from ..contract.keys.signal import USUAL, Signal
from ..contract.payloads import fresh_values, make_payload
from ..contract.placeholders import PlaceholderError, fill_text
from ..errors import CannotTell, PointMissed
from ..history.entries import HARNESS, Answer, Message, SeenMessage
from ..history.record import History
from ..network.http_request import HttpRequest, fill_path
from ..rule_chain import Arrival, RuleChain
from ..scenario.case import agent_of
from ..scenario.events import SendSignal
from ..scenario.journey import JourneySignal, read_values
from ..scenario.state import FleetState
from .earlier import EarlierSignals
from .identities import Identities


class _Attempt(Protocol):
    def answer(self, time: float) -> Answer | None: ...


class SignalSender:
    """A resource of the case, because a caller may still be waiting for its answer when the next event comes."""

    def __init__(
        self,
        contract: Contract,
        state: FleetState,
        history: History,
        chain: RuleChain,
        identities: Identities,
    ) -> None:
        self._contract, self._state, self._history = contract, state, history
        self._chain, self._identities = chain, identities
        self._waiting: dict[int, tuple[_Attempt, World]] = {}
        self._cleanup = ExitStack()
        self._earlier = EarlierSignals(contract, history)
        self._latest_payload: Any = None

    def send(self, world: World, event: SendSignal, hosts: int) -> None:
        signal = self._contract.signal_named(event.name or None)
        which = self._identities.next_number + 1, event.name, event.about if isinstance(event, JourneySignal) else 0
        self._latest_payload = None
        try:
            if signal.agent and not self._state.taker:
                self._identities.next()
                sent = self._history.record_signal(world.now(), signal.channel, b"", event.name)
                self._history.answers[sent.id] = Answer(sent.time, False, f"no instance of {signal.agent} running")
            elif signal.agent:
                self._hand_over(world, signal, event, self._earlier.values_for(*which))
            else:
                self._publish(world, signal, event, self._earlier.values_for(*which), hosts)
        except PlaceholderError as error:
            if self._contract.earlier_of[event.name]:
                raise self._earlier.why_unfilled(*which, error) from None
            raise CannotTell(f"the signal: {error}") from None
        self._earlier.add(*which, self._latest_payload)

    def is_answer_due(self, accepted: bool | None) -> bool:
        """Whether the latest signal's is worth waiting for. Nothing says that a request will never be answered."""
        latest = self._history.signals[-1].id
        return latest in self._waiting or (bool(accepted) and latest not in self._history.answers)

    @property
    def are_any_waiting(self) -> bool:
        return bool(self._waiting)

    def check(self) -> None:
        for signal, (attempt, world) in list(self._waiting.items()):
            if answer := attempt.answer(world.now()):
                self._history.answers[signal] = answer
                del self._waiting[signal]

    def activity(self) -> object:
        return len(self._history.answers)

    def close(self) -> None:
        self._cleanup.close()

    def _publish(self, world: World, signal: Signal, event: SendSignal, earlier: object, hosts: int) -> None:
        sender = {"earlier": earlier, "agent": HARNESS, "instance": HARNESS, "host": 1}
        values = self._values(world, signal, vars(world.addresses) | sender)
        headers = _headers(signal, values)
        payload = self._payload(signal, event, values, headers)
        reply = words.new_inbox(self._identities.draws.of("inboxes")) if signal.request else ""
        block = words.header_block(headers) if headers else b""
        message = self._history.record_signal(world.now(), signal.channel, payload, event.name, reply, block)
        linked = [host for host in range(1, hosts + 1) if host not in self._state.cut]
        for host in [*linked[:1], *sorted(self._state.cut)]:
            world.publish(host, message)

    def _hand_over(self, world: World, signal: Signal, event: SendSignal, earlier: object) -> None:
        taker = self._state.taker
        assert taker
        own = {"earlier": earlier, "agent": agent_of(taker), "instance": taker, "host": self._state.host[taker]}
        values = self._values(world, signal, vars(world.addresses_of(taker)) | own)
        headers = _headers(signal, values)
        payload = self._payload(signal, event, values, headers)
        if signal.http:
            method, path = signal.http.split(maxsplit=1)
            path = fill_path(path, values)
            says_nothing = not (
                {"payload", "payload_file"} & signal.model_fields_set or event.changes or _values_of(event)
            )
            body = None if says_nothing and method in ("GET", "HEAD", "DELETE") else payload
            sent = self._record(world, signal, event, body or b"", words.header_block(headers, f"{method} {path}"))
            if body is not None and not _content_type(headers):
                headers["Content-Type"] = "application/json" if _is_json(sent) else "application/octet-stream"

            def attempt(instance: str) -> _Attempt:
                request = HttpRequest(world.port_to(instance), method, path, headers, body)
                self._cleanup.callback(request.close)
                world.start_job(request.send)
                return _HttpAttempt(request, instance, signal.status)
        else:
            values |= {"payload": payload.decode(errors="replace")}

            def command(instance: str) -> list[str]:
                return [fill_text(each, values | vars(world.addresses_beside(instance))) for each in signal.command]

            sent = self._record(world, signal, event, payload, " ".join(command(taker)).encode(errors="replace"))

            def attempt(instance: str) -> _Attempt:
                return _CommandAttempt(world.run_beside(instance, command(instance), payload), instance)

        self._offer(world, sent, taker, attempt)

    def _record(self, world: World, signal: Signal, event: SendSignal, payload: bytes, head: bytes) -> Message:
        return self._history.record_signal(world.now(), signal.channel, payload, event.name, headers=head)

    def _offer(self, world: World, sent: Message, taker: str, attempt: Callable[[str], _Attempt]) -> None:
        seen = SeenMessage(sent.time, taker, sent.subject, sent.payload, headers=sent.headers)

        def hand_to(instance: str, is_copy: bool) -> bool:
            """Its delivery has to be known before anything that follows from it. The first answer is the one."""
            self._history.record_delivery(replace(seen, time=world.now(), instance=instance), sent.id)
            made = attempt(instance)
            if not is_copy:
                self._waiting[sent.id] = made, world
            return True

        def let_through() -> None:
            hand_to(taker, False)

        self._chain.deliver(Arrival(seen, let_through, hand_to))

    def _values(self, world: World, signal: Signal, places: Mapping[str, Any]) -> dict[str, Any]:
        identity, seq = self._identities.next()
        files = {name: self._copy(world, signal, file, f"{identity}-{name}") for name, file in signal.files.items()}
        own = fresh_values(identity, seq, world.wall_clock()) | {"files": files}
        return fixed_placeholders(self._contract) | dict(places) | own

    def _copy(self, world: World, signal: Signal, file: str, stem: str) -> str:
        source = self._contract.folder / file
        name = f"signals/{stem}{source.suffix}"
        try:
            if isinstance(world, Sharing):
                return world.share(source, name, beside=bool(signal.command))
            target = Path(world.addresses.case_dir, name)
            target.parent.mkdir(exist_ok=True)
            return str(shutil.copyfile(source, target))
        except OSError as error:
            raise CannotTell(f"the signal's file {file} cannot be copied: {error}") from None

    def _payload(
        self, signal: Signal, event: SendSignal, values: Mapping[str, Any], headers: Mapping[str, str]
    ) -> bytes:
        if signal.payload_file or isinstance(signal.payload, bytes):
            if event.changes or _values_of(event):
                raise CannotTell("the signal's payload is bytes, so it has no keys to change")
            return signal.payload if isinstance(signal.payload, bytes) else self._read(str(signal.payload_file))
        payload = json.loads(make_payload(signal.payload, values))
        if event.changes:
            payload |= json.loads(event.changes)
        for path, value in _values_of(event).items():  # after the filling, so that no value is read as a template
            try:
                payload = with_field(payload, path, value)
            except KeyError:
                raise PointMissed(f'the payload of the signal "{event.name or USUAL}" has no field "{path}"') from None
        self._latest_payload = payload
        return _as_content_type(json.dumps(payload).encode(), _content_type(headers))

    def _read(self, file: str) -> bytes:
        try:
            return (self._contract.folder / file).read_bytes()
        except OSError as error:
            raise CannotTell(f"the signal's payload_file {file} cannot be read: {error.strerror}") from None


def _values_of(event: SendSignal) -> dict[str, Any]:
    return read_values(event.values) if isinstance(event, JourneySignal) else {}


def _headers(signal: Signal, values: Mapping[str, Any]) -> dict[str, str]:
    headers = {name: fill_text(text, values) for name, text in signal.headers.items()}
    for name, value in headers.items():
        if {"\r", "\n"} & set(value):
            raise PlaceholderError(f"the header {name} would have a line break in it")
    return headers


def _content_type(headers: Mapping[str, str]) -> str:
    return next((value.lower() for name, value in headers.items() if name.lower() == "content-type"), "")


def _is_json(message: Message) -> bool:
    return message.json() is not None


def _as_content_type(payload: bytes, content_type: str) -> bytes:
    """A payload is JSON, unless a header says that it is a form, or that its one string is something else."""
    value = json.loads(payload) if content_type else None
    if isinstance(value, dict) and content_type.startswith("application/x-www-form-urlencoded"):
        return urlencode(value, doseq=True).encode()
    return value.encode() if isinstance(value, str) and "json" not in content_type else payload


class _HttpAttempt:
    def __init__(self, request: HttpRequest, instance: str, wanted: int | None) -> None:
        self._request, self._instance, self._wanted = request, instance, wanted

    def answer(self, time: float) -> Answer | None:
        match self._request.result:
            case (int(status), bytes(body)):
                accepted = status == self._wanted if self._wanted else 200 <= status < 300
                return Answer(time, accepted, f"status {status}", self._instance, status, body)
            case Exception() as error:
                return Answer(time, False, f"no HTTP answer from {self._instance} ({error!r})")
        return None


class _CommandAttempt:
    def __init__(self, program: OneShotProgram, instance: str) -> None:
        self._program, self._instance = program, instance

    def answer(self, time: float) -> Answer | None:
        if (status := self._program.status()) is None:
            return None
        summary = f"the command's exit status {status}"
        return Answer(
            time, status == 0, summary, self._instance, status, self._program.output().encode(errors="replace")
        )
