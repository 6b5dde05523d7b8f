"""The phrases that simmatrix writes as well as reads. A fault's stands in its module, and any other beside its step."""

from .phrase import Phrase

SURVIVORS = Phrase("the surviving {group:Name} {:Are} everything except {agents:Names}")
WITHOUT = Phrase("the fleet runs without {agents:Names}")
INSTANCES = Phrase("{agent:Name} runs {n:Count} {:Instances}")
SPREAD = Phrase("{agent:Name} runs {n:Count} {:Instances} on each of {k:Count} {:Hosts}")
PLACEMENT = Phrase("the agents run on {placement:Placement}")
STUB_IS = Phrase("the outside service {stub:Name} is {mode:Mode}")
PREVIOUS = Phrase("{agent:Name} runs the previous version")
ALL_PREVIOUS = Phrase("the fleet runs the previous version")

SIGNAL = Phrase("one signal is sent")
NAMED_SIGNAL = Phrase('the signal "{name:Quoted}" is sent')
GETS = Phrase("the fleet gets {noun:Text} ({name:Name})")
GETS_FOR = Phrase("the fleet gets {noun:Text} ({name:Name}), for signal {n:Count}")
STOP = Phrase("{agent:Name} is stopped")
KILL = Phrase("{agent:Name} is killed")
START = Phrase("{agent:Name} is started")
CUT = Phrase("the host of {agent:Name} is cut off")
RECONNECT = Phrase("the host of {agent:Name} is reconnected")
USUAL_SIGNAL_FIRST = Phrase("one signal has had its usual outcome")
NAMED_SIGNAL_FIRST = Phrase('the signal "{name:Quoted}" has had its usual outcome')
AND_A_SIGNAL = {
    "stop": Phrase("{agent:Name} is stopped and one signal is sent"),
    "start": Phrase("{agent:Name} is started and one signal is sent"),
    "cut": Phrase("the host of {agent:Name} is cut off and one signal is sent"),
    "reconnect": Phrase("the host of {agent:Name} is reconnected and one signal is sent"),
}
AND_A_NAMED_SIGNAL = {
    "stop": Phrase('{agent:Name} is stopped and the signal "{name:Quoted}" is sent'),
    "start": Phrase('{agent:Name} is started and the signal "{name:Quoted}" is sent'),
    "cut": Phrase('the host of {agent:Name} is cut off and the signal "{name:Quoted}" is sent'),
    "reconnect": Phrase('the host of {agent:Name} is reconnected and the signal "{name:Quoted}" is sent'),
}
STUB_BECOMES = Phrase("the outside service {stub:Name} is now {mode:Mode}")
RESUME = Phrase("{agent:Name} is resumed")
HEAL = Phrase("all faults are healed")
CHAOS = Phrase("chaos of intensity {n:Count} strikes")
RECOVER = Phrase("the fleet recovers")
RECOVER_NAMED = Phrase('the fleet recovers for the signal "{name:Quoted}"')
SIGNALS = Phrase("the usual signal is sent {n:Count} times in a row")
SURVIVES = Phrase("{agent:Name} survives {claim:Claim}")
ENDS_UNDISTURBED = Phrase("the fleet ends as it would have without the trouble")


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
RIGHT_ANSWERS = Phrase("every signal is accepted, or refused as it may be")
NO_SERVER_ERROR = Phrase("no signal has ended in a server error")
NO_EXCEPTION = Phrase("no agent has raised an exception")
AN_EFFECT = Phrase("something has come of the signal")
LEADS_TO = Phrase("that leads to exactly:")
