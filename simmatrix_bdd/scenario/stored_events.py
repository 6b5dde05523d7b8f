"""Reading events back from results."""

import json
from typing import cast, get_args

from ..contract.keys.fleet import FaultName
from ..contract.keys.stubs import StubMode
from . import events
from .troubles import TROUBLES, StartInOutage

_TARGETED = (events.Stop, events.Kill, events.Start, events.Cut, events.Reconnect, events.Resume)


def read_event(kind: str, target: str, detail: str) -> events.Event:
    """The reverse of `Event.stored`."""
    for targeted in _TARGETED:
        if kind == targeted.kind:
            return targeted(target)
    for trouble in TROUBLES:
        if kind == trouble.kind:
            details = json.loads(detail) | ({"agent": target} if target else {})
            return trouble(**details)
    if kind in get_args(FaultName):
        return events.Strike(kind, target, detail)
    match kind:
        case events.SetStub.kind:
            return events.SetStub(target, cast(StubMode, detail))
        case events.Chaos.kind:
            return events.Chaos(int(detail))
        case events.SendSignals.kind:
            return events.SendSignals(int(detail))
        case StartInOutage.kind:
            return StartInOutage(target, detail)
        case events.SendSignal.kind:
            return events.SendSignal(target, detail)
        case events.Recover.kind:
            return events.Recover(detail)
    return {events.Heal.kind: events.HEAL}[kind]
