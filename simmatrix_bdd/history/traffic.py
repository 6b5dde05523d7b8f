"""The one place that says what kind of traffic a subject carries."""

from enum import Enum, auto
from functools import lru_cache, partial

from ..bus.nats.protocol import subjects, words
from ..predict.flow import Flow
from .entries import SeenMessage

_REMEMBERED = 1024


class Kind(Enum):
    FLOW = auto()
    """A signal, or a handler's output. These are counted."""
    PLUMBING = auto()
    """A reply, or a call of one of the server's own APIs."""
    IGNORED = auto()
    REQUEST = auto()
    """To an agent that `serves`."""
    UNKNOWN = auto()


class Traffic:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inboxes: set[str] = set()
        self._kind_by_the_flow = lru_cache(_REMEMBERED)(partial(_kind_in, flow))
        self._channel_of = lru_cache(_REMEMBERED)(flow.channel_of)

    def learn(self, message: SeenMessage) -> None:
        """Inboxes can have any name, so they are known by their use."""
        if message.reply:
            self._inboxes.add(message.reply)
        if words.is_about_a_consumer(message.subject) and (subject := words.deliver_subject_in(message.json())):
            self._inboxes.add(subject)

    def kind(self, subject: str) -> Kind:
        if subject in self._flow.listeners:
            return Kind.FLOW
        if words.is_plumbing(subject) or subject in self._inboxes:
            return Kind.PLUMBING
        return self._kind_by_the_flow(subject)

    def kind_from(self, agent: str, subject: str) -> Kind:
        """A signal may be a request on a subject on which agents ask too."""
        flow = self._flow
        is_shared = subject in flow.signal_subjects and agent in flow.agents
        if is_shared and subjects.any_covers(flow.requests(flow.needs_of[agent]), subject):
            return Kind.REQUEST
        return self.kind(subject)

    def channel(self, subject: str, sender: str | None = None) -> str:
        """A `*` in `produces` takes no reply, request or ignored message for its own."""
        channel = self._channel_of(subject, sender)
        return channel if channel == subject or self.kind(subject) is Kind.FLOW else subject

    def is_inbox(self, pattern: str) -> bool:
        """Of a subscription."""
        return words.is_plumbing(pattern) or any(subjects.covers(pattern, inbox) for inbox in self._inboxes)


def _kind_in(flow: Flow, subject: str) -> Kind:
    if flow.ignores(subject):
        return Kind.IGNORED
    if flow.serves(subject):
        return Kind.REQUEST
    return Kind.FLOW if flow.counts(subject) else Kind.UNKNOWN
