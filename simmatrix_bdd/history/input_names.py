"""Names the inputs of an agent as steps do."""

from ..contract.keys.signal import DIRECT, direct_channel
from ..predict.flow import Flow
from ..scenario.case import agent_of
from .entries import SeenMessage
from .record import History
from .traffic import Kind


def input_subjects(flow: Flow, agent: str) -> list[str]:
    direct = [DIRECT] if flow.listeners.get(direct_channel(agent)) is not None else []
    return list(dict.fromkeys([*direct, *flow.inputs_of[agent], *flow.agents[agent].served]))


def input_subject(history: History, agent: str, subject: str) -> str:
    """Empty for what is no input: a reply, a heartbeat, or the broker's own talk."""
    flow, traffic = history.flow, history.traffic
    if subject == direct_channel(agent):
        return DIRECT
    if traffic.kind(subject) not in (Kind.FLOW, Kind.REQUEST):
        return ""
    return flow.input_name(agent, subject)


def numbered_subject(history: History, delivery: SeenMessage) -> str:
    """The same, of an input that steps count. Where each instance gets every message, they count the first one's."""
    agent = agent_of(delivery.instance)
    subject = input_subject(history, agent, delivery.subject)
    is_counted = history.flow.agents[agent].queue or subject == DIRECT or delivery.instance == f"{agent}-1"
    return subject if is_counted and not history.is_periodic(delivery) else ""
