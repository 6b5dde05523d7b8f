"""Checks of one agent's handlers, and of `exceptions`: keys that go together, and names that must exist."""

from collections.abc import Collection, Iterable, Iterator

from ...plurals import first_few
from ..keys.agent import Agent
from ..keys.fleet import Contract
from ..keys.handlers import HandlerKeys
from ..problems import Problem, Where, did_you_mean


def check_known(where: Where, names: Iterable[str], declared: Collection[str]) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if name not in declared:
            yield Problem((*where, index), f'unknown agent "{name}"; {did_you_mean(name, declared)}')


def check_whole_flow(contract: Contract) -> Iterator[Problem]:
    """Half a flow would predict too little, and call the rest drift."""
    plain = [name for name, agent in contract.agents.items() if not (agent.has_part_in_a_flow or agent.bystander)]
    if not contract.has_flow:
        for name in plain:
            agent = contract.agents[name]
            if agent.stand_in:
                message = "a stand-in plays its handlers, and the contract has no flow; wanted the agent's own program"
                yield Problem(("agents", name, "stand_in"), message, missing="consumes")
        return
    described = first_few([name for name, agent in contract.agents.items() if agent.has_part_in_a_flow])
    for name in plain:
        if name not in contract.listeners:
            message = (
                f"nothing triggers {name}, while the flow is given for {described}; wanted consumes, serves, handlers, "
                "or bystander: true. `simmatrix discover` writes the rest. A contract also runs with no handlers at all"
            )
            yield Problem(("agents", name), message, missing="consumes")


def check_handlers(contract: Contract, name: str, agent: Agent, declared: Collection[str]) -> Iterator[Problem]:
    where: Where = ("agents", name)
    direct = [key for key in HandlerKeys.model_fields if key in agent.model_fields_set]
    if agent.bystander:
        for key in [*direct, "handlers"] if agent.handlers else direct:
            if key != "consumes":
                yield Problem((*where, key), f'nothing that a bystander does is counted; wanted no "{key}"')
        return
    if agent.handlers:
        for key in direct:
            if key != "serves":
                yield Problem((*where, key), f'"{key}" stands beside handlers; wanted it inside one of them')
    elif not (agent.consumes or agent.serves) and agent.has_part_in_a_flow:
        message = "nothing triggers this agent; wanted consumes, serves, handlers, or bystander: true"
        yield Problem(where, message, missing="consumes")
    listed: list[tuple[Where, HandlerKeys]] = [((*where, "handlers", i), keys) for i, keys in enumerate(agent.handlers)]
    for place, keys in listed:
        if not (keys.consumes or keys.serves):
            yield Problem(place, "nothing triggers this handler; wanted consumes or serves", missing="consumes")
        elif keys.consumes and keys.serves:
            yield Problem((*place, "serves"), "both consumes and serves are given; wanted a handler for each")
    for place, keys in listed or [(where, agent)]:
        yield from _needs(contract, place, keys, declared)
        yield from _keys_that_go_together(place, keys)


def _needs(contract: Contract, where: Where, keys: HandlerKeys, declared: Collection[str]) -> Iterator[Problem]:
    served = [subject for agent in contract.agents.values() for subject in agent.served]
    yield from check_known((*where, "needs"), keys.needs, [*declared, *contract.stubs, *served])
    for index, needed in enumerate(keys.needs):
        place, agent = (*where, "needs", index), contract.agents.get(needed)
        if not agent:
            if served.count(needed) > 1:
                yield Problem(place, f'several agents serve "{needed}"; wanted the name of one')
        elif agent.bystander:
            yield Problem(place, f'"{needed}" is a bystander, whose absence must change nothing')
        elif contract.has_flow and not (agent.served or contract.has_port(needed)):
            message = f'"{needed}" answers no requests; wanted an agent with serves or with a port'
            yield Problem(place, message, missing="serves")
        elif len(agent.served) > 1:
            yield Problem(place, f"{needed} serves {', '.join(agent.served)}; wanted the subject that is asked")


def _keys_that_go_together(where: Where, keys: HandlerKeys) -> Iterator[Problem]:
    ways = {"trigger": keys.trigger != "each", "after": keys.after, "limit": keys.limit}
    given = [key for key, value in ways.items() if value]
    if len(given) > 1:
        yield Problem((*where, given[1]), f"both {given[0]} and {given[1]} say when it triggers; wanted one of them")
    if keys.serves and not keys.consumes:
        for key in [*given, "window"] if keys.window else given:
            yield Problem((*where, key), f'a handler that serves acts on each request; wanted no "{key}"')
    if keys.links and not keys.window:
        yield Problem((*where, "links"), "links go with the correlator's window", missing="window")
    if keys.otherwise and not keys.needs:
        message = "otherwise is for when something that it needs is out of reach; wanted needs"
        yield Problem((*where, "otherwise"), message, missing="needs")
    if keys.retries is not None and not keys.needs:
        message = "retries is for when something that it needs is out of reach; wanted needs"
        yield Problem((*where, "retries"), message, missing="needs")
    elif keys.retries and (keys.otherwise or keys.window or not keys.consumes):
        key = "otherwise" if keys.otherwise else "window" if keys.window else "serves"
        yield Problem((*where, "retries"), f"a handler with {key} does not keep its input; wanted one of the two")


def check_exceptions(contract: Contract, declared: Collection[str]) -> Iterator[Problem]:
    seen = set()
    sturdy = {*contract.agents, *contract.stubs} - set(contract.fallible)
    for index, entry in enumerate(contract.exceptions):
        where = ("exceptions", index)
        yield from check_known((*where, "down"), entry.down, [*declared, *contract.stubs])
        for name in sorted(sturdy.intersection(entry.down)):
            yield Problem((*where, "down"), f"{name} has can_fail: false, so no scenario would match")
        if entry.signal in contract.signals and entry.signal not in contract.opening_signals:
            yield Problem(("exceptions", index, "signal"), "it uses earlier, so nothing is predicted for it")
        if entry.signal and entry.signal not in contract.signals:
            message = f'unknown signal "{entry.signal}"; {did_you_mean(entry.signal, contract.signals)}'
            yield Problem((*where, "signal"), message, missing="signals")
        if not entry.down and not entry.signal:
            message = "the healthy fleet is what the handlers describe; wanted down or signal"
            yield Problem(where, message, missing="down")
        elif (case := (frozenset(entry.down), entry.signal)) in seen:
            yield Problem(where, "an earlier exception has the same down and signal; wanted one of them")
        else:
            seen.add(case)
