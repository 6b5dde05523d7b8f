"""Which tokens of subjects vary, and so are written as `*`."""

from collections.abc import Collection, Iterable

from ...bus.nats.protocol import subjects
from ...contract import Contract
from ...contract.keys.signal import is_direct
from ...contract.payloads import leaves
from ...history.ids import may_be_an_id


class Channels:
    def __init__(self, contract: Contract, heard: Collection[str], once: set[str], again: set[str]) -> None:
        """`heard` are all subscriptions. `once` are the subjects after one signal, and `again` after further ones."""
        self._heard = heard
        self._instances = [f"{name}-1" for name in contract.agents]
        self._signals = {signal.subject for signal in contract.all_signals.values()}
        self._steady = _tokens(once) & _tokens(again)
        self._patterns = [pattern for subject in sorted(once - again) if (pattern := _merged(subject, again - once))]
        self._values = {leaf for signal in contract.all_signals.values() for leaf in leaves(signal.payload)}

    def learn_items(self, sent: Iterable[str]) -> None:
        """Subjects that differ only in a value of a signal's payload, such as one for each item of an order."""
        split = [channel.split(".") for channel in sorted(set(map(self.of, sent)))]
        found = [
            ".".join("*" if token in self._values else token for token in tokens)
            for tokens in split
            if self._values.intersection(tokens)
        ]
        self._patterns += [pattern for pattern in found if found.count(pattern) > 1]

    def of(self, subject: str) -> str:
        if is_direct(subject) or subject in self._signals:
            return subject
        own = [pattern.split(".") for pattern in self._patterns if subjects.covers(pattern, subject)]
        tokens = subject.split(".")
        for index, token in enumerate(tokens):
            if self._varies(token) or any(pattern[index] == "*" for pattern in own):
                wider = [*tokens[:index], "*", *tokens[index + 1 :]]
                if not self._is_split(".".join(wider)):
                    tokens = wider
        return ".".join(tokens)

    def _varies(self, token: str) -> bool:
        is_instance = any(instance in token for instance in self._instances)
        return is_instance or (token not in self._steady and may_be_an_id(token))

    def _is_split(self, channel: str) -> bool:
        """Somebody subscribes to a part of it, and so tells its subjects apart."""
        return any(subjects.overlap(p, channel) and not subjects.covers(p, channel) for p in self._heard)


def _tokens(sent: Iterable[str]) -> set[str]:
    return {token for subject in sent for token in subject.split(".")}


def _merged(subject: str, others: set[str]) -> str | None:
    """With `*` where it differs from the most similar of the others, provided that something stays."""
    tokens = subject.split(".")
    patterns = [
        [own if own == theirs else "*" for own, theirs in zip(tokens, other.split("."), strict=True)]
        for other in sorted(others)
        if other.count(".") == subject.count(".")
    ]
    best = min(patterns, key=lambda pattern: pattern.count("*"), default=["*"])
    return ".".join(best) if set(best) != {"*"} else None
