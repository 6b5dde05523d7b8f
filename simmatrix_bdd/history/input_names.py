"""What a step calls the inputs of an agent."""

from ..bus.nats.protocol import subjects
from ..contract.keys.signal import DIRECT, direct_channel
from ..predict.flow import Flow
from .traffic import Kind, Traffic


def input_subjects(flow: Flow, agent: str) -> list[str]:
    direct = [DIRECT] if flow.listeners.get(direct_channel(agent)) is not None else []
    return list(dict.fromkeys([*direct, *flow.inputs_of[agent], *flow.agents[agent].served]))


def input_subject(flow: Flow, traffic: Traffic, agent: str, subject: str) -> str | None:
    """`None` for what is no input: a reply, a heartbeat, or the broker's own talk."""
    if subject == direct_channel(agent):
        return DIRECT
    if traffic.kind(subject) not in (Kind.FLOW, Kind.REQUEST):
        return None
    if (channel := traffic.channel(subject)) in flow.inputs_of[agent]:
        return channel
    return next((served for served in flow.agents[agent].served if subjects.covers(served, subject)), None)
