"""Saving the fleet's state, and starting from it."""

from contextlib import ExitStack

from ..checkpoints import open_checkpoint, save_checkpoint
from ..errors import CannotTell
from .running.declare import given, then_or_when
from .running.session import Session


@given('the fleet starts from the checkpoint "{name:Quoted}"')
def restore(session: Session, name: str) -> None:
    """A private copy of its database and files. Its rows are not counted, and the `state` validator rides along."""
    session.require_unstarted()
    if session.restore:
        raise CannotTell("the checkpoint is given twice")
    in_use = ExitStack()
    session.context.add_cleanup(in_use.close)
    session.restore = in_use.enter_context(open_checkpoint(session.contract, name))


@then_or_when('the fleet is saved as the checkpoint "{name:Quoted}"')
def save(session: Session, name: str) -> None:
    """The database and the case's files go to `checkpoints/<name>/`, replacing an earlier checkpoint of that name."""
    save_checkpoint(session.fleet, name)
