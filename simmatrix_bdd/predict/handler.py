"""A handler with its defaults filled in."""

import re
from dataclasses import dataclass
from functools import cached_property

from ..bus.nats.protocol import subjects
from ..contract import Contract
from ..contract.keys.handlers import HandlerKeys, Produced, Trigger, is_expression
from ..contract.keys.signal import DIRECT, direct_channel, is_direct
from ..contract.problems import Where


@dataclass(frozen=True, eq=False)
class Product:
    """An entry of `produces` or of `otherwise`."""

    where: Where
    subject: str
    type: str
    times: int | str
    when: bool | str
    fuses_as: str
    is_fallback: bool

    @property
    def branch(self) -> tuple[object, ...]:
        """Products of a handler that share it are published equally often."""
        return self.when, self.times, self.is_fallback


@dataclass(frozen=True, eq=False)
class Handler:
    """One thing that an agent does. What may be an expression is read from `keys`, by `plans.py`."""

    agent: str
    where: Where
    keys: HandlerKeys
    consumes: tuple[str, ...]
    serves: str | None
    products: tuple[Product, ...]
    type: str
    needs: tuple[str, ...]
    """Agents and stubs, also where `keys.needs` names a subject."""

    @cached_property
    def produces(self) -> tuple[str, ...]:
        """The channels of all its products."""
        return tuple(dict.fromkeys(product.subject for product in self.products))

    @property
    def stores(self) -> bool:
        return bool(self.keys.stores)

    @property
    def trigger(self) -> Trigger:
        return self.keys.trigger

    @property
    def window(self) -> float | None:
        return self.keys.window

    @cached_property
    def remembers(self) -> bool:
        return self.keys.remembers

    @cached_property
    def has_effect(self) -> bool:
        """Whether its work shows on the bus or in the database, while it has all that it needs."""
        return bool(self.keys.produces or self.stores or self.window)

    @cached_property
    def has_branches(self) -> bool:
        """Whether it may do one thing for one input, and another thing or nothing for the next."""
        keys = self.keys
        conditions = [keys.when, *(product.when for product in self.products)]
        counts = [keys.stores, *(product.times for product in self.products)]
        is_conditional = any(each is not True for each in conditions) or any(map(is_expression, counts))
        return bool(is_conditional or keys.otherwise or keys.after)

    def hears(self, channel: str) -> bool:
        return any(reaches(channel, entry) for entry in self.consumes)

    def takes(self, channel: str) -> bool:
        """As a message or as a request."""
        return reaches(channel, self.serves) if self.serves else self.hears(channel)


def reaches(channel: str, entry: str) -> bool:
    """Whether all of a channel comes in through this entry of `consumes`. No wildcard takes a direct signal."""
    return channel == entry if is_direct(channel) else subjects.covers(entry, channel)


def handlers_in(contract: Contract, name: str) -> tuple[Handler, ...]:
    agent = contract.agents[name]
    return tuple(
        _compiled(contract, name, ("agents", name, "handlers", index) if agent.handlers else ("agents", name), keys)
        for index, keys in enumerate(agent.all_handlers)
    )


def plain_server(contract: Contract, name: str) -> Handler:
    """What answers for an agent's own `serves`, or at its port, and leaves no trace. It is none of its handlers."""
    agent = contract.agents[name]
    keys = HandlerKeys.model_construct(serves=agent.serves) if agent.all_handlers else agent
    return _compiled(contract, name, ("agents", name), keys)


def _compiled(contract: Contract, name: str, where: Where, keys: HandlerKeys) -> Handler:
    kind, consumes = keys.type or name, keys.consumes
    if any(signal.agent == name for signal in contract.all_signals.values()):
        consumes = tuple(direct_channel(name) if entry == DIRECT else entry for entry in consumes)
    needs = tuple(dict.fromkeys(_agent_behind(contract, entry) for entry in keys.needs))
    serves = None if consumes else keys.serves
    return Handler(name, where, keys, consumes, serves, _products(where, keys, kind), kind, needs)


def _agent_behind(contract: Contract, need: str) -> str:
    if need in contract.agents or need in contract.stubs:
        return need
    return next((name for name, agent in contract.agents.items() if need in agent.served), need)


def _products(where: Where, keys: HandlerKeys, kind: str) -> tuple[Product, ...]:
    found = []
    for key, entries in (("produces", keys.produces), ("otherwise", keys.otherwise)):
        for index, entry in enumerate(entries):
            own, place = entry.type or _default_type(entry, keys, kind), (*where, key, index)
            label = entry.fuses_as or own
            found.append(Product(place, entry.subject, own, entry.times, entry.when, label, key == "otherwise"))
    return tuple(found)


def _default_type(entry: Produced, keys: HandlerKeys, kind: str) -> str:
    """The handler's, unless that would not tell this entry from one of another branch, on another subject."""

    def branch(each: Produced) -> tuple[object, ...]:
        return each.when, each.times, all(other.subject != each.subject for other in keys.produces)

    if entry not in keys.produces:
        entry = next((usual for usual in keys.produces if usual.subject == entry.subject), entry)
    alike = [other for other in (*keys.produces, *keys.otherwise) if other.type in (None, kind)]
    has_rival = any(other.subject != entry.subject and branch(other) != branch(entry) for other in alike)
    return entry.type or (_named_after(entry.subject) if has_rival and branch(entry) != (True, 1, False) else kind)


def _named_after(subject: str) -> str:
    name = ".".join(re.sub(r"[^\w-]", "_", token) for token in subject.split(".") if token != "*")
    return "message" if name in ("", "none") else name
