"""The decorators that declare our steps, and what happens when behave runs one."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from ...errors import CannotTell, FleetFailure, Skip
from ...faults.base import ChaosFault, Fault
from ...scenario.case import CaseBuilder
from ...scenario.phrase import Phrase
from .behave_internals import Arguments, register_step
from .debugging import debug_failure
from .registry import DEFINITIONS, Definition, Role, find_definition
from .session import HOOKS_MISSING, Session, no_verdict

F = TypeVar("F", bound=Callable[..., Any])


def _declaring(role: Role, *keywords: str, is_checked: bool = False) -> Callable[[Phrase | str], Callable[[F], F]]:
    def with_phrase(phrase: Phrase | str) -> Callable[[F], F]:
        def declare(action: F) -> F:
            words = Phrase(phrase) if isinstance(phrase, str) else phrase
            for keyword in keywords:
                _register(Definition(keyword, words, role, action, is_checked))
            return action

        return declare

    return with_phrase


given = _declaring(Role.OTHER, "given")
then = _declaring(Role.OTHER, "then")
then_or_when = _declaring(Role.OTHER, "then", "when")
arranges = _declaring(Role.ARRANGEMENT, "given")
happens = _declaring(Role.EVENT, "when")
has_happened = _declaring(Role.EVENT, "given", is_checked=True)
expects = _declaring(Role.EXPECTATION, "then")
side_step = _declaring(Role.SIDE_STEP, "when", "given")


def declare_fault(fault: type[Fault], module: str) -> None:
    """Gives a fault its steps. The manual lists them with those of that module."""
    notes = {fault.phrase: fault.__doc__}
    if issubclass(fault, ChaosFault) and fault.named_phrase:
        notes[fault.named_phrase] = "The same, with one of the contract's `signals`."
    for phrase, note in notes.items():

        def action(**arguments: Any) -> Fault:
            return fault.of_step(**arguments)

        action.__doc__, action.__module__ = note, module
        happens(phrase)(action)


def _register(definition: Definition) -> None:
    def read(text: str) -> Arguments | None:
        found = find_definition(definition.keyword, text)
        if not found or found[0] is not definition:
            return None
        return [(name, found[1].spans[name], value) for name, value in found[1].arguments.items()]

    @wraps(definition.action)
    def run(context: Any, **arguments: Any) -> None:
        _perform(context, definition, arguments)

    DEFINITIONS.append(definition)
    register_step(definition.keyword, str(definition.phrase), read, run)


def _perform(context: Any, definition: Definition, arguments: dict[str, Any]) -> None:
    run = getattr(context, "simmatrix_run", None)
    if run is None or run.scenario is not context.scenario:
        raise no_verdict(HOOKS_MISSING)
    session: Session = run.session or run.open_session(context)
    try:
        _act(session, definition, definition.phrase.with_list(arguments, context.text))
    except Skip as reason:
        session.skip(str(reason))
    except FleetFailure as failure:
        session.report(failure)
        session.shrink(failure)
        debug_failure(session, failure)
        raise FleetFailure(session.record.message, session.rerun()) from None
    except CannotTell as error:
        session.report(error)
        raise no_verdict(session.record.message, session.rerun()) from None


def _act(session: Session, definition: Definition, arguments: dict[str, Any]) -> None:
    action = definition.action
    arguments = session.resolve(arguments) if session.aliases else arguments
    match definition.role:
        case Role.ARRANGEMENT:
            session.require_unstarted()
            action(session.arranged, **arguments)
        case Role.EVENT:
            if "group" in arguments:
                CaseBuilder(session.contract).take_down((), arguments["group"])  # refuses an unknown one
            for event in definition.events(arguments, session.context.text):
                session.undergo(event)
            if definition.is_checked:
                session.check_prediction()
        case Role.EXPECTATION:
            session.check(action(**arguments))
        case Role.SIDE_STEP:
            session.take_side_step(definition.phrase.write(arguments), action(session, **arguments))
        case Role.OTHER:
            action(session, **arguments)
