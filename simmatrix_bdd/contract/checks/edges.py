"""Checks of what happens off the bus: how signals enter, which agents have ports, and the stubs."""

from collections import Counter
from collections.abc import Collection, Iterator

from ..files import file_problem
from ..keys.fleet import Contract
from ..keys.signal import DIRECT, Signal, earlier_parts
from ..problems import Problem, Where, did_you_mean

_NO_PORT = 'wanted "port" with the one that its code fixes, or {{ port }} in its command or env'


def signal_places(contract: Contract) -> Iterator[tuple[Where, Signal, Signal]]:
    """Where each signal stands, what is written there, and the same with all that it takes from the usual one."""
    yield ("signal",), contract.signal, contract.signal
    for name, own in contract.signals.items():
        yield ("signals", name), own, contract.signal_named(name)


def check_signals(contract: Contract, declared: Collection[str]) -> Iterator[Problem]:
    for where, own, whole in signal_places(contract):
        yield from _files(contract, where, own)
        problems = list(_way_in(where, whole)) or list(_taker(contract, where, whole, declared))
        yield from problems
        if problems and own is contract.signal:  # the others would only repeat them
            return


def _way_in(where: Where, signal: Signal) -> Iterator[Problem]:
    given = signal.model_fields_set
    for one, other in (("subject", "agent"), ("http", "command"), ("payload", "payload_file")):
        if {one, other} <= given:
            yield Problem((*where, other), f"both {one} and {other} are given; wanted one of them")
    if not signal.agent and (signal.http or signal.command):
        yield Problem(where, "wanted agent: the one that takes this signal", missing="agent")
    elif not signal.agent and not signal.subject:
        yield Problem(where, "wanted a subject, or else an agent with http or command", missing="subject")
    elif not signal.subject and not (signal.http or signal.command):
        yield Problem(where, f"wanted http or command: how {signal.agent} takes this signal")
    if signal.request and not signal.subject:
        yield Problem((*where, "request"), "request goes with subject; http and command are always answered")
    if signal.status and not signal.http:
        yield Problem((*where, "status"), "status goes with http", missing="http")
    if signal.headers and signal.command:
        yield Problem((*where, "headers"), "a command has no headers; wanted them among its arguments")
    if signal.http and "{%" in signal.http:
        yield Problem((*where, "http"), "a path takes {{ expressions }} only, and no {% statements %}")
    for name, value in signal.headers.items():
        if {"\r", "\n"} & set(value):
            yield Problem((*where, "headers", name), "wanted a value on one line")


def _taker(contract: Contract, where: Where, signal: Signal, declared: Collection[str]) -> Iterator[Problem]:
    name = signal.agent
    if name and name not in declared:
        yield Problem((*where, "agent"), f'unknown agent "{name}"; {did_you_mean(name, declared)}')
    elif name and name in contract.agents:
        is_in_the_flow = contract.has_flow and not earlier_parts(signal)
        if is_in_the_flow and not any(DIRECT in keys.consumes for keys in contract.agents[name].all_handlers):
            message = f'{name} takes this signal; wanted a handler of it that says "consumes: {DIRECT}"'
            yield Problem((*where, "agent"), message, missing="consumes")
        if signal.http and not contract.has_port(name):
            yield Problem((*where, "http"), f"{name} has no port; {_NO_PORT}", missing="port")


def _files(contract: Contract, where: Where, signal: Signal) -> Iterator[Problem]:
    named: list[tuple[Where, str | None]] = [(("files", name), file) for name, file in signal.files.items()]
    for place, file in [(("payload_file",), signal.payload_file), *named]:
        if file is not None and (problem := file_problem(contract.folder, file)):
            yield Problem((*where, *place), problem)


def check_surroundings(contract: Contract) -> Iterator[Problem]:
    needed = {name for agent in contract.agents.values() for keys in (agent, *agent.handlers) for name in keys.needs}
    for name, stub in contract.stubs.items():
        if name in contract.agents or name in contract.groups or name == "agents":
            yield Problem(("stubs", name), f'"{name}" also means agents in steps; wanted another name')
        elif contract.has_flow and name not in needed and stub.is_counted:
            message = f'no handler has "needs: {name}"; wanted one, or "counted: false" on each of its routes'
            yield Problem(("stubs", name), message, missing="needs")
        if stub.slow and stub.slow >= contract.bus.timeout:
            yield Problem(("stubs", name, "slow"), f"wanted less than bus.timeout ({contract.bus.timeout:g}s)")
        for line in stub.routes:
            if "{" in line:
                yield Problem(("stubs", name, "routes", line), "wanted * for a part of the path that varies")
    taken = Counter(address.port for address in (contract.bus.address, *contract.reaches) if address)
    ports = {*taken, *(agent.port for agent in contract.agents.values())}
    for store in contract.stores.values():
        if fixed := store.keys.address:
            if fixed.port in ports:
                yield Problem((*store.where, "address"), f"the port {fixed.port} is fixed for something else too")
            ports.add(fixed.port)
    for name, agent in contract.agents.items():
        if agent.port and agent.port in taken:
            yield Problem(("agents", name, "port"), f"{agent.port} is also the port of bus.address or under reaches")
    for index, address in enumerate(contract.reaches):
        if taken[address.port] > 1:
            message = f"the port {address.port} is given twice, here or in bus.address; wanted each port once"
            yield Problem(("reaches", index), message)


def check_members(contract: Contract, where: Where, name: str, members: Collection[str]) -> Iterator[Problem]:
    """Of the placeholders `address`, `stub`, `stub_tls` and `files`."""
    if name == "address":
        known, noun = list(contract.agents), "agent"
    elif name in ("stub", "stub_tls"):
        known, noun = list(contract.stubs), "stub"
    elif name == "files":
        known, noun = list(contract.signal_named(str(where[1]) if where[0] == "signals" else None).files), "file"
    else:
        return
    if not members:
        yield Problem(where, f'the placeholder "{name}" needs the name of a {noun}, as in {name}.NAME')
    for member in sorted(members):
        dashed = [other for other in known if other.startswith((f"{member}-", f"{member}."))]
        if member not in known and dashed:
            yield Problem(where, f"a name with '-' or '.' goes in brackets: {name}['{dashed[0]}']")
        elif member not in known:
            message = f'unknown {noun} "{member}" in "{name}.{member}"; {did_you_mean(member, known)}'
            yield Problem(where, message, missing=member if known else f"{noun}s")
        elif name == "address" and not contract.has_port(member):
            yield Problem(where, f"{member} has no port, and so no address; {_NO_PORT}", missing="port")
