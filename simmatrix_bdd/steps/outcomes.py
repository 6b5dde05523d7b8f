"""What the bus and the database must show."""

from dataclasses import replace

from ..checks.answers import no_server_error, right_answers
from ..checks.counts import Mismatch
from ..checks.then_steps import MEANINGS
from ..errors import CannotTell
from ..features.outcome_table import Totals, read_rows, totals_of
from ..predict.expectations import PromiseKept, QueryReturns, counted_expectations
from ..predict.oracle import predict
from ..scenario import phrases
from .running.declare import expects, then
from .running.registry import Role, our_steps
from .running.session import Session

for _phrase, _meaning in MEANINGS.items():
    expects(_phrase)(_meaning)


@then('the query "{name:Quoted}" returns{:Colon}')
def query(session: Session, name: str) -> None:
    """Exactly the rows of the table below, in any order, in the columns that it names. SQL's NULL is `null`."""
    table = session.context.table
    if table is None:
        raise CannotTell("this step needs a table below it: column names, then the rows")
    session.check(QueryReturns(name, table.headings, [row.cells for row in table.rows]))


@then(phrases.LEADS_TO)
def leads_to(session: Session) -> None:
    """What has come about since the last such step, [in a table](#tables-of-outcomes)."""
    table = session.context.table
    if table is None:
        raise CannotTell("this step needs a table below it, such as | stored | order, invoice |")
    if session.said is None:
        session.said = _usual_outcome_so_far(session)
    is_first = not any(+counts for counts in session.said.values())
    try:
        for expectation in read_rows([table.headings, *(row.cells for row in table.rows)], session.said):
            session.check(expectation)
    except Mismatch as mismatch:
        if not is_first and mismatch.title in ("database", "stored", "published", "delivered"):
            mismatch.details.append("These counts include the earlier signals.")
        raise


def _usual_outcome_so_far(session: Session) -> Totals:
    events = [step.definition for step in our_steps(session.scenario) if step and step.definition.role is Role.EVENT]
    is_usual = [definition.phrase is phrases.USUAL_SIGNAL_FIRST for definition in events]
    if any(is_usual[1:]):
        raise CannotTell(f'"{phrases.USUAL_SIGNAL_FIRST}" has to be the first thing that happens')
    if not any(is_usual):
        return totals_of(())
    case = session.fleet.case
    (outcome,) = predict(session.contract, replace(case, timeline=case.timeline[:1]))
    return totals_of(counted_expectations(session.contract, outcome))


@then(phrases.NO_EXCEPTION)
def no_exception(session: Session) -> None:
    """No traceback stands in any agent's output since the first signal."""
    with session.fleet.deployment.weighing():
        session.fleet.require_no_exception()


@then(phrases.RIGHT_ANSWERS)
def every_answer(session: Session) -> None:
    """Each that gets an answer was accepted, or refused with a status under its `may_refuse`."""
    with session.fleet.deployment.weighing():
        right_answers(session.snapshot)


@then(phrases.NO_SERVER_ERROR)
def no_error_answer(session: Session) -> None:
    """No status is 500 or more, but for those under `status` and `may_refuse`. No HTTP call went unanswered."""
    with session.fleet.deployment.weighing():
        no_server_error(session.snapshot)


@then(phrases.AN_EFFECT)
def an_effect(session: Session) -> None:
    """An answer, a message, a call, or a change in a store."""
    with session.fleet.deployment.weighing():
        session.fleet.require_an_effect()


@then(phrases.EVERY_PROMISE)
def every_promise(session: Session) -> None:
    """Those under `always` and those under `when_healthy`."""
    _check_promises(session, is_healthy=True)


@then(phrases.STANDING_PROMISES)
def standing_promises(session: Session) -> None:
    """Those under `always`."""
    _check_promises(session, is_healthy=False)


def _check_promises(session: Session, *, is_healthy: bool) -> None:
    if not (sentences := session.contract.promises.due(is_healthy=is_healthy)):
        raise CannotTell("the contract has no such promise, so this step would check nothing")
    for sentence in sentences:
        session.check(PromiseKept(sentence))
