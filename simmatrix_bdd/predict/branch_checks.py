"""Checks of expressions and links. An expression only has to make sense for the signals that reach its handler."""

from collections.abc import Iterator

from ..contract import Contract
from ..contract.keys.handlers import is_expression
from ..contract.placeholders import PlaceholderError, check_cost, names_in
from ..contract.problems import Problem, Where, did_you_mean
from .flow import Handler, flow_of
from .plans import KNOWN, BadExpression


def check_branches(contract: Contract) -> Iterator[Problem]:
    flow = flow_of(contract)
    if unreadable := [problem for handler in flow.handlers for problem in _unreadable(contract, handler)]:
        yield from unreadable
        return
    mistakes: dict[Where, Problem] = {}
    for name in ("", *contract.opening_signals):
        for error in _mistakes_on_the_way(contract, name):
            mistakes.setdefault(error.where, Problem(error.where, str(error)))
    yield from mistakes.values()
    yield from _links(contract)


def _expressions(handler: Handler) -> Iterator[tuple[Where, str]]:
    written = [((*handler.where, key), getattr(handler.keys, key)) for key in ("when", "stores", "after", "limit")]
    for product in handler.products:
        written += [((*product.where, key), getattr(product, key)) for key in ("when", "times", "fuses_as")]
    return ((where, value) for where, value in written if is_expression(value))


def _unreadable(contract: Contract, handler: Handler) -> Iterator[Problem]:
    for where, text in _expressions(handler):
        try:
            check_cost(text)
            unknown = sorted(names_in(text) - set(KNOWN))
        except PlaceholderError as error:
            yield Problem(where, str(error))
            continue
        if unknown:
            yield Problem(where, f'unknown name "{unknown[0]}" in an expression; {did_you_mean(unknown[0], KNOWN)}')
        elif contract.agents[handler.agent].stand_in and where[-1] not in ("stores", "fuses_as"):
            yield Problem(where, "a stand-in sees its input and not the signal; wanted a constant, or drops")


def _mistakes_on_the_way(contract: Contract, name: str) -> Iterator[BadExpression]:
    """Of each handler that this signal may lead to, whatever is up or down."""
    flow = flow_of(contract)
    channel = contract.signal_named(name or None).channel
    found = [handler for handler in flow.handlers if handler.takes(channel)]
    found += [server for server in flow.servers if server.takes(channel) and server not in found]
    for handler in found:
        try:
            plan = flow.plan(handler, name)
        except BadExpression as error:
            yield error
            continue
        later = [each for sent in (*plan.usual, *plan.fallback) for each in flow.listeners[sent.product.subject]]
        later += flow.asked_by(handler) if plan.acts else []
        found.extend(each for each in dict.fromkeys(later) if each not in found)


def _links(contract: Contract) -> Iterator[Problem]:
    flow = flow_of(contract)
    correlator = flow.correlator
    links = correlator.keys.links if correlator else ()
    heard = [p for h in flow.handlers for p in h.products if correlator and correlator.hears(p.subject)]
    for handler in flow.handlers:
        entries = zip(handler.products, (*handler.keys.produces, *handler.keys.otherwise), strict=True)
        for product, entry in entries:
            if entry.fuses_as and not (links and product in heard):
                yield Problem((*product.where, "fuses_as"), "no correlator with links hears this subject")
    names = ["signal", *(product.fuses_as for product in heard)]
    if not correlator or any(map(is_expression, names)):  # then a signal that is yet to be written may bring any
        return
    for row, linked in enumerate(links):
        for index, name in enumerate(linked):
            if name not in names:
                message = f'nothing that reaches {correlator.agent} is called "{name}"; {did_you_mean(name, names[1:])}'
                yield Problem((*correlator.where, "links", row, index), message)
