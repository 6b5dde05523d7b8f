"""What can be asked of any fleet after a signal, with no word of what it should do."""

from collections.abc import Mapping

from ..errors import FleetFailure
from ..history.output.text import last_output
from ..history.output.tracebacks import tracebacks_in
from ..history.record import History
from ..scenario.case import agent_of

_SEARCHED = 20_000  # characters at the end of an output


def raised_exception(outputs: Mapping[str, str]) -> FleetFailure | None:
    """For the first traceback in the instances' output."""
    for instance, output in outputs.items():
        for found in tracebacks_in(output):
            lines = [f"  {line}" for line in (*found.frames, found.error)]
            symptom = f"{agent_of(instance)} raised {found.kind}"
            return FleetFailure(f"{instance} raised an exception:", *lines, symptom=symptom)
    return None


def how_it_ended(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"


def unplanned_exit(instance: str, sentence: str, status: int, output: str) -> FleetFailure:
    errors = [traceback.kind for traceback in tracebacks_in(output[-_SEARCHED:])]
    symptom = " ".join([agent_of(instance), how_it_ended(status), *errors[-1:]])
    return FleetFailure(sentence, last_output(output), symptom=symptom)


def something_follows(history: History, *, has_stored: bool) -> None:
    first = history.signals[0]
    sent = [message for message in (*history.counted, *history.requests) if message.id > first.id]
    if has_stored or sent or history.taken_calls() or any(answer.instance for answer in history.answers.values()):
        return
    takers = dict.fromkeys(agent_of(each.instance) for each in history.delivered if each.cause == first.id)
    heard = sorted({subject for own in history.flow.inputs_of.values() for subject in own})
    raise FleetFailure(
        "Nothing came of the signal: no answer, message, call or row.",
        f"It reached {', '.join(takers)}. Do the agents write to the stores that the contract gives them?"
        if takers
        else f"No agent got it on {first.subject}. They subscribe to {', '.join(heard) or 'nothing'}.",
    )
