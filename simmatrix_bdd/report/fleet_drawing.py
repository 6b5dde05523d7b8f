"""The fleet's graph, as a tree for the terminal and as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Sequence

from ..contract import Contract
from ..predict.flow import Flow, Handler, flow_of


def _plain(value: object) -> str:
    return " ".join(str(value).removeprefix("{{").removesuffix("}}").split())


def _times(count: int | str) -> str:
    return "" if count == 1 else f" x{count}" if isinstance(count, int) else f" x({_plain(count)})"


def _outputs(handler: Handler) -> list[tuple[str, str]]:
    """Each subject, with how often and when it is published."""
    found = []
    for product in handler.products:
        when = "" if product.when is True else f", when {_plain(product.when)}"
        found.append((product.subject, _times(product.times) + (", otherwise" if product.is_fallback else "") + when))
    return list(dict.fromkeys([*found, *((subject, ", on error") for subject in handler.keys.on_error)]))


def _below(flow: Flow, node: str | Handler) -> Sequence[tuple[str | Handler, str]]:
    if isinstance(node, str):
        return [(handler, "") for handler in flow.listeners[node]]
    return _outputs(node)


def _traits(contract: Contract, name: str, handlers: tuple[Handler, ...]) -> list[str]:
    agent = contract.agents[name]
    traits = [f"x{'/'.join(map(str, agent.instances))}"] if agent.instances != (1,) else []
    traits += [word for word in ("queue", "durable", "bystander") if getattr(agent, word)]
    for handler in handlers:
        if handler.trigger != "each":
            traits.append(f"{handler.trigger} of {len(handler.consumes)}")
        if handler.window:
            traits.append(f"window {handler.window:g}s")
        keys = handler.keys
        traits += [f"{key} {_plain(value)}" for key in ("after", "limit") if (value := getattr(keys, key))]
        if keys.when is not True:
            traits.append(f"when {_plain(keys.when)}")
        traits += [f"links {' ~ '.join(names)}" for names in keys.links]
        if handler.stores:
            traits.append(f"stores {handler.type}{_times(keys.stores)}")
    if dropped := [signal for signal, keys in contract.signals.items() if name in keys.dropped_by]:
        traits.append(f"drops {' and '.join(dropped)}")
    if contract.program(name, contract.backend) == "stand_in":
        traits.append("stand-in")
    return traits


def tree(contract: Contract) -> Iterator[str]:
    """Subjects and [agents], in the order that a signal reaches them. What follows from each is drawn once."""
    flow = flow_of(contract)
    drawn: set[str | Handler] = set()

    def box(name: str, handlers: tuple[Handler, ...], needs: tuple[str, ...]) -> str:
        traits = [*_traits(contract, name, handlers), *(f"asks {needed}" for needed in needs)]
        return f"[{name}] {', '.join(traits)}".rstrip()

    def grow(root: str | Handler, lead: str = "", indent: str = "") -> Iterator[str]:
        waiting: list[tuple[str | Handler, str, str, str]] = [(root, "", lead, indent)]
        while waiting:
            node, remark, lead, indent = waiting.pop()
            below = _below(flow, node)
            if node in drawn:
                name = node if isinstance(node, str) else f"[{node.agent}]"
                yield f"{lead}{name}{remark}{' (above)' if below else ''}"
                continue
            drawn.add(node)
            yield lead + (node + remark if isinstance(node, str) else box(node.agent, (node,), node.needs))
            for index, (child, said) in enumerate(below[::-1]):
                fork, stem = ("├─ ", "│  ") if index else ("└─ ", "   ")
                waiting.append((child, said, indent + fork, indent + stem))

    for subject in flow.signal_subjects:
        if flow.listeners[subject]:
            yield from grow(subject)
    for server in flow.servers:
        if server.serves or not flow.handlers_of[server.agent]:
            yield f"{server.serves} (requests)" if server.serves else f"the port of {server.agent}"
            yield from grow(server, "└─ ", "   ")
    yield from (box(name, (), ()) for name in contract.agents if name in flow.bystanders)


def _quoted(*lines: str) -> str:
    """Mermaid reads quotes, backticks and HTML in a label, so all but plain characters become entities."""
    return '"' + "<br>".join(re.sub(r"[^\w .,/-]", lambda m: f"#{ord(m[0])};", line) for line in lines) + '"'


def mermaid(contract: Contract) -> Iterator[str]:
    """Agents are boxes, messages are arrows, and requests are dotted arrows."""
    flow = flow_of(contract)
    box = {name: f"a{index}" for index, name in enumerate(contract.agents)}
    yield "flowchart LR"
    yield '  signal(["signal"])'
    for name in contract.agents:
        traits = ", ".join(_traits(contract, name, flow.handlers_of[name]))
        yield f"  {box[name]}[{_quoted(*filter(None, (name, traits)))}]"
    for index, name in enumerate(contract.stubs):
        box[name] = f"o{index}"
        yield f"  {box[name]}[[{_quoted(name, 'stub')}]]"
    sent = [("signal", subject, "") for subject in flow.signal_subjects]
    sent += [(box[handler.agent], *output) for handler in flow.handlers for output in _outputs(handler)]
    for sender, subject, remark in dict.fromkeys(sent):
        takers = [*flow.listeners[subject], *(s for s in flow.servers if sender == "signal" and s.takes(subject))]
        for receiver in dict.fromkeys(handler.agent for handler in takers):
            yield f"  {sender} -->|{_quoted(subject + remark)}| {box[receiver]}"
        if not takers:
            label = f"|{_quoted(remark.strip(', '))}|" if remark else ""
            yield f"  {sender} -->{label} s{flow.subjects.index(subject)}([{_quoted(subject)}])"
    for name in contract.agents:
        for needed in flow.needs_of[name]:
            yield f"  {box[name]} -.->|{_quoted(*flow.requests([needed]) or ['calls'])}| {box[needed]}"
