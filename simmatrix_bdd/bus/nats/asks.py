"""Shows the rule chain what an instance asks on the bus, and makes that fail.

No answer is made up. A message is readdressed, or its reply is, so a client sees just what its broker does when nobody
is there: "no responders", as from a stream that has no leader, or silence.
"""

from dataclasses import replace

from ...history.observed_flow import without_ids
from ...history.record import History
from ...history.traffic import Kind
from ...rule_chain import RuleChain
from ...scenario.asks import JETSTREAM, Ask, Way
from ...scenario.case import agent_of
from .protocol import acks, words
from .protocol.wire import Publish

_WAYS: tuple[Way, ...] = ("finds no responders", "is never answered")


def after_errors(chain: RuleChain, instance: str, message: Publish) -> Publish | None:
    """What the broker gets in place of this message."""
    ask = _ask_in(message, instance, chain.history) if chain.takes_asks else None
    match ask and chain.fails(ask):
        case "finds no responders":
            return replace(message, subject=words.NOBODY)
        case "is never answered":
            return replace(message, reply=words.NOBODY)
        case "never arrives":
            return None
    return message


def _ask_in(message: Publish, instance: str, history: History) -> Ask | None:
    """A plain publish is none: nothing tells its sender that it failed."""
    flow, traffic, subject = history.flow, history.traffic, message.subject
    content = subject.encode(errors="replace") + message.payload
    if acks.effect_of(subject, message.payload) == "ack":
        ways: tuple[Way, ...] = ("never arrives", "is never answered") if message.reply else ("never arrives",)
        return Ask(instance, "ack", JETSTREAM, "", ways, content=str(acks.message_in(subject)).encode())
    if not message.reply:
        return None
    if command := words.bucket_command(subject):
        bucket, action = command
        store = next((name for name, each in flow.stores.items() if each.keys.kv == bucket), bucket)
        return Ask(instance, "command", store, action, _WAYS, content=content)
    kind = traffic.kind_from(agent_of(instance), subject)
    if kind is Kind.FLOW and flow.has_jetstream:
        key = words.MESSAGE_ID, words.message_id(message.headers)
        return Ask(instance, "publish", JETSTREAM, traffic.channel(subject, agent_of(instance)), _WAYS, key, content)
    if kind in (Kind.FLOW, Kind.REQUEST) and (server := flow.server_of(subject)):
        return Ask(instance, "request", server, without_ids(subject), _WAYS, content=content)
    return None
