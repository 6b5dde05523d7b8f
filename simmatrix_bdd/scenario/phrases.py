"""The phrases that simmatrix writes as well as reads. A fault's stands in its module, and any other beside its step."""

from dataclasses import asdict

from . import troubles
from .events import (
    Chaos,
    Cut,
    Event,
    Heal,
    Kill,
    Reconnect,
    Recover,
    Resume,
    SendSignal,
    SendSignals,
    SetStub,
    Start,
    Stop,
    Targeted,
)
from .phrase import Phrase, Sentence

SURVIVORS = Phrase("the surviving {group:Name} {:Are} everything except {agents:Names}")
WITHOUT = Phrase("the fleet runs without {agents:Names}")
INSTANCES = Phrase("{agent:Name} runs {n:Count} {:Instances}")
SPREAD = Phrase("{agent:Name} runs {n:Count} {:Instances} on each of {k:Count} {:Hosts}")
PLACEMENT = Phrase("the agents run on {placement:Placement}")
STUB_IS = Phrase("the outside service {stub:Name} is {mode:Mode}")

SIGNAL = Phrase("one signal is sent")
NAMED_SIGNAL = Phrase('the signal "{name:Quoted}" is sent')
STOP = Phrase("{agent:Name} is stopped")
KILL = Phrase("{agent:Name} is killed")
START = Phrase("{agent:Name} is started")
CUT = Phrase("the host of {agent:Name} is cut off")
RECONNECT = Phrase("the host of {agent:Name} is reconnected")
USUAL_SIGNAL_FIRST = Phrase("one signal has had its usual outcome")
NAMED_SIGNAL_FIRST = Phrase('the signal "{name:Quoted}" has had its usual outcome')
AND_A_SIGNAL: dict[type[Targeted], Phrase] = {
    Stop: Phrase("{agent:Name} is stopped and one signal is sent"),
    Start: Phrase("{agent:Name} is started and one signal is sent"),
    Cut: Phrase("the host of {agent:Name} is cut off and one signal is sent"),
    Reconnect: Phrase("the host of {agent:Name} is reconnected and one signal is sent"),
}
AND_A_NAMED_SIGNAL: dict[type[Targeted], Phrase] = {
    Stop: Phrase('{agent:Name} is stopped and the signal "{name:Quoted}" is sent'),
    Start: Phrase('{agent:Name} is started and the signal "{name:Quoted}" is sent'),
    Cut: Phrase('the host of {agent:Name} is cut off and the signal "{name:Quoted}" is sent'),
    Reconnect: Phrase('the host of {agent:Name} is reconnected and the signal "{name:Quoted}" is sent'),
}
STUB_BECOMES = Phrase("the outside service {stub:Name} is now {mode:Mode}")
RESUME = Phrase("{agent:Name} is resumed")
HEAL = Phrase("all faults are healed")
CHAOS = Phrase("chaos of intensity {n:Count} strikes")
RECOVER = Phrase("the fleet recovers")
RECOVER_NAMED = Phrase('the fleet recovers for the signal "{name:Quoted}"')
SIGNALS = Phrase("the usual signal is sent {n:Count} times in a row")
START_IN_OUTAGE = Phrase("{agent:Name} is started while its broker is away for {duration:Duration}")
SURVIVES = Phrase("{agent:Name} survives {claim:Claim}")
ENDS_UNDISTURBED = Phrase("the fleet ends as it would have without the trouble")

OF_TROUBLE: dict[type[troubles.Trouble], Phrase] = {
    troubles.Repeat: Phrase('input {n:Count} of {agent:Name} on "{subject:Quoted}" comes a second time, {when:Copy}'),
    troubles.Swap: Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" comes after its input {k:Count} on "{other:Quoted}"'
    ),
    troubles.Meet: Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" comes together with its input {k:Count} '
        'on "{other:Quoted}"'
    ),
    troubles.Lose: Phrase('input {n:Count} of {agent:Name} on "{subject:Quoted}" is lost'),
    troubles.Postpone: Phrase(
        'input {n:Count} of {agent:Name} on "{subject:Quoted}" and all after it wait for {duration:Duration}'
    ),
    troubles.RestartBefore: Phrase('{agent:Name} is restarted before its input {n:Count} on "{subject:Quoted}"'),
    troubles.RestartDuring: Phrase('{agent:Name} is restarted during its input {n:Count} on "{subject:Quoted}"'),
    troubles.RestartAfter: Phrase(
        '{agent:Name} is restarted after {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    ),
    troubles.Stall: Phrase(
        '{agent:Name} is held up before commit {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    ),
    troubles.Crash: Phrase(
        '{agent:Name} crashes {side:Side} {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    ),
    troubles.Gather: Phrase('what the next {n:Count} signals bring {agent:Name} on "{subject:Quoted}" comes at once'),
    troubles.AtOnce: Phrase("the next {n:Count} signals are sent at once"),
    troubles.BrokerOutage: Phrase("the broker of {agent:Name} is away for {duration:Duration}"),
    troubles.HeldUp: Phrase("{instance:Name} is held up at its {step:StepKind} {k:Count}"),
    troubles.Diverted: Phrase("message {k:Count} that {instance:Name} would get from its queue group goes to another"),
    troubles.Idle: Phrase("the fleet is left alone for {duration:Duration}"),
}

ANSWER = Phrase("the signal is {answer:Verdict}")
ANSWER_STATUS = Phrase("the answer has status {n:Count}")
ENTITY_COUNT = Phrase("the DB has exactly {n:Count} {:Entities}")
EVIDENCE_TYPES = Phrase("the entity evidence {:TypesAre} exactly {types:Tally}")
PIECES_AND_SENSORS = Phrase("the entity has {n:Count} {:Pieces} of evidence from {k:Count} {:Sensors}")
PIECES = Phrase("the entity has {n:Count} {:Pieces} of evidence")
LABELLED = Phrase("the entity has at least {n:Count} {label:Name} evidence {:Types}")
ENTITY_VALUE = Phrase('the entity {column:Name} is "{value:Text}"')
SOME_EVIDENCE_TYPES = Phrase("some entity evidence {:TypesAre} exactly {types:Tally}")
SOME_PIECES_AND_SENSORS = Phrase("some entity has {n:Count} {:Pieces} of evidence from {k:Count} {:Sensors}")
SOME_PIECES = Phrase("some entity has {n:Count} {:Pieces} of evidence")
STORED = Phrase("the stored {:RecordsAre} exactly {types:Tally}")
PUBLISHED = Phrase("the published {:MessagesAre} exactly {types:Tally}")
DELIVERED = Phrase("the deliveries to sinks are exactly {types:Tally}")
CALLS = Phrase("{stub:Name} has taken exactly {n:Count} {:Calls}")
CALLS_AT_MOST = Phrase("{stub:Name} has taken at most {n:Count} {:Calls}")
TRACES_BACK = Phrase("every stored record traces back to its signal")
PROMISE = Phrase('the promise "{text:Text}" is kept')
EVERY_PROMISE = Phrase("every promise is kept")
STANDING_PROMISES = Phrase("the promises that always hold are kept")
LEADS_TO = Phrase("that leads to exactly:")

_OF_EVENT: dict[type[Event], Phrase] = {
    Stop: STOP,
    Kill: KILL,
    Start: START,
    Cut: CUT,
    Reconnect: RECONNECT,
    Resume: RESUME,
    Heal: HEAL,
}


def say_plain_event(event: Event) -> Sentence:
    """Any event but a fault."""
    match event:
        case SendSignal(name):
            return Sentence.of(NAMED_SIGNAL, name=name) if name else Sentence.of(SIGNAL)
        case Recover(name):
            return Sentence.of(RECOVER_NAMED, name=name) if name else Sentence.of(RECOVER)
        case SendSignals(count):
            return Sentence.of(SIGNALS, n=count)
        case troubles.Trouble():
            return Sentence.of(OF_TROUBLE[type(event)], **asdict(event))
        case troubles.StartInOutage(target, duration):
            return Sentence.of(START_IN_OUTAGE, agent=target, duration=duration)
        case Chaos(intensity):
            return Sentence.of(CHAOS, n=intensity)
        case SetStub(stub, mode):
            return Sentence.of(STUB_BECOMES, stub=stub, mode=mode)
        case Targeted(target):
            return Sentence.of(_OF_EVENT[type(event)], agent=target)
    return Sentence.of(_OF_EVENT[type(event)])
