"""Lists what happened in a case, in its true order and in the few words that a sequence diagram has room for."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from ..bus.nats.protocol import acks, words
from ..contract.keys.signal import is_direct
from ..scenario.case import agent_of
from .entries import HARNESS, Delivery, Effect, Mark, Message, Place
from .record import History
from .traffic import Kind

BUS = "the bus"
"""No instance or stub has this name, since it has a space."""
_MOST_HAPPENINGS = 1500
_PAYLOAD = 20_000
"""Far more than is shown, since a secret that was cut in two could not be masked."""
_LAST = 2**62
"""An id for what comes after all else of its instant."""
_REPLY = "reply"
_MADE: dict[str | None, str] = {"copy": " (simmatrix's copy)", "altered": " (altered by simmatrix)"}


class Happening(NamedTuple):
    time: float
    id: int
    kind: str
    """`message`, `commit`, `trouble`, `life`, or the kind of an action of the harness."""
    text: str
    sender: str = ""
    """Or the instance at which it happened."""
    receiver: str = ""
    name: str = ""
    """The text without what differs from run to run, where that is another."""
    payload: bytes = b""
    place: Place | None = None

    @property
    def key(self) -> tuple[str, ...]:
        """Alike for the same thing in another run."""
        return self.kind, self.name or self.text, agent_at(self.sender), agent_at(self.receiver)

    @property
    def is_an_effect(self) -> bool:
        return self.kind in ("commit", "message") and self.sender not in (BUS, HARNESS)


Timeline = tuple[Happening, ...]


def agent_at(lifeline: str) -> str:
    return agent_of(lifeline) if lifeline.rpartition("-")[2].isdigit() else lifeline


def timeline_of(history: History) -> Timeline:
    """From the scenario's first event on, if there was one."""
    found = sorted([*_of_the_harness(history), *_messages(history), *_calls(history)], key=lambda each: each[:2])
    found = list(_with_marks(found, history.marks))
    began = (history.actions[0].time, history.actions[0].id) if history.actions else (0.0, 0)
    return tuple(each for each in found if each[:2] >= began)[:_MOST_HAPPENINGS]


def _of_the_harness(history: History) -> Iterator[Happening]:
    for action in history.actions:
        if not action.event.is_marked_where_it_strikes:
            has_own_words = action.text != str(action.event)
            yield Happening(
                action.time, action.id, action.kind, action.text if has_own_words else str(action.event.sentence())
            )
    for answer in history.answers.values():
        if answer.instance and answer.status is not None:
            yield Happening(answer.time, _LAST, "message", answer.summary, answer.instance, HARNESS, "", answer.body)


def _messages(history: History) -> Iterator[Happening]:
    for message in history.published:
        if name := _name_of(history, message):
            yield _arrow(message, name + _MADE.get(message.injected, ""), message.instance, BUS, name)
    had: set[tuple[str, int | None]] = set()
    for delivery in history.delivered:
        cause = history.cause_of(delivery)
        if delivery.is_no_responders:
            yield _arrow(delivery, "no responders", BUS, delivery.instance)
        elif is_direct(delivery.channel):
            line = delivery.headers.partition(b"\r\n")[0].decode(errors="replace")
            yield _arrow(delivery, line or "the signal", HARNESS, delivery.instance, delivery.channel)
        elif (name := _name_of(history, delivery)) and (name != _REPLY or _is_passed_on(delivery, cause)):
            agent = agent_of(delivery.instance)
            taken = agent if history.flow.agents[agent].queue else delivery.instance, delivery.cause
            yield _arrow(delivery, f"{name}, again" if cause and taken in had else name, BUS, delivery.instance, name)
            had.add(taken)


def _is_passed_on(delivery: Delivery, cause: Effect | None) -> bool:
    """Otherwise the broker itself has answered."""
    return cause is not None and cause.subject == delivery.subject


def _name_of(history: History, message: Message | Delivery) -> str:
    """Empty for heartbeats, and for talk with the broker that has no effect."""
    subject = message.subject
    if acks.is_ack_subject(subject):
        if message.payload.startswith(acks.IN_PROGRESS):
            return ""
        return {acks.AGAIN[:4]: "nak", acks.GIVEN_UP[:4]: "term"}.get(message.payload[:4], "ack")
    if words.is_for_a_bucket(subject):
        return f"write to the bucket {words.bucket_written(subject)}" if isinstance(message, Message) else ""
    kind = history.traffic.kind(subject)
    if words.is_for_the_server(subject) or kind is Kind.IGNORED or history.is_periodic(message):
        return ""
    return _REPLY if kind is Kind.PLUMBING else message.channel


def _calls(history: History) -> Iterator[Happening]:
    for call in history.calls:
        exchange = call.exchange
        if not history.flow.ignores_call(exchange.stub, exchange.line):
            text = f"{exchange.line}: {exchange.status}{'' if exchange.is_taken else ' (not counted)'}"
            yield _arrow(call, text, call.instance, exchange.stub, f"{exchange.route} {exchange.is_taken}")


def _arrow(effect: Effect, text: str, sender: str, receiver: str, name: str = "") -> Happening:
    return Happening(effect.time, effect.id, "message", text, sender, receiver, name, effect.payload[:_PAYLOAD])


def _with_marks(happenings: list[Happening], marks: list[Mark]) -> Iterator[Happening]:
    """A mark comes before the message that it is about, and so waits for that."""
    places: dict[str, Place | None] = {}
    writes: dict[str, Place | None] = {}
    troubles: dict[str, list[Happening]] = defaultdict(list)
    ahead = deque(sorted(marks, key=lambda mark: (mark.time, mark.id)))
    for happening in [*happenings, Happening(float("inf"), _LAST, "", "")]:
        while ahead and (ahead[0].time, ahead[0].id) < happening[:2]:
            mark = ahead.popleft()
            shown = Happening(mark.time, mark.id, mark.kind, mark.text, mark.instance, place=mark.place)
            if mark.kind == "life":
                yield from troubles.pop(mark.instance, ())
            if mark.waits_for_effect:
                troubles[mark.instance].append(shown)
            elif mark.kind == "commit":  # its last write says more than the end of a `with` block
                yield shown._replace(place=writes.pop(mark.instance, mark.place))
            elif mark.kind in ("trouble", "life"):
                yield shown
            else:
                (writes if mark.kind == "write" else places)[mark.instance] = mark.place
        if happening.kind:
            yield happening._replace(place=places.pop(happening.sender, None))
            yield from troubles.pop(happening.sender, ())
    yield from (trouble for waiting in troubles.values() for trouble in waiting)


class Pair(NamedTuple):
    """A row of two runs side by side."""

    undisturbed: Happening | None
    found: Happening | None
    differs: bool
    """The other run lacks it, and does not just have it elsewhere."""


def side_by_side(undisturbed: Timeline, found: Timeline) -> list[Pair]:
    """Each run keeps its order, and what they have in common stands in one row."""
    left, right = _numbered(undisturbed), _numbered(found)
    in_both, pairs = set(left) & set(right), []
    for tag, start, end, own_start, own_end in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
        theirs, ours = range(start, end), range(own_start, own_end)
        if tag == "equal":
            pairs += [Pair(undisturbed[i], found[j], differs=False) for i, j in zip(theirs, ours, strict=True)]
        else:
            pairs += [Pair(None, found[j], differs=right[j] not in in_both) for j in ours]
            pairs += [Pair(undisturbed[i], None, differs=left[i] not in in_both) for i in theirs]
    return pairs


def _numbered(timeline: Timeline) -> list[tuple[object, int]]:
    """So that of two like calls, it is the second that the other run lacks."""
    seen: Counter[object] = Counter()
    numbered: list[tuple[object, int]] = []
    for each in timeline:
        seen[each.key] += 1
        numbered.append((each.key, seen[each.key]))
    return numbered
