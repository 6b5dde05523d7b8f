"""`previous`: the version that the fleet is upgraded from."""

from pydantic import Field

from .section import Section
from .values import EntryPoint, Many, Name, Verbatim


class Previous(Section):
    git: Verbatim | None = None
    """A revision of the repository that holds the contract, such as origin/main or "{{ env.BASE }}"."""
    pythonpath: Many[str] = ()
    """Instead of `git`: folders with the earlier code, one for each folder of the fleet's `pythonpath`."""
    env: dict[str, Verbatim] = Field(default_factory=dict)
    """Variables that every agent and every store's `setup` had then."""
    order: Many[Name] = ()
    """The order in which the team upgrades these agents. A rollback goes the other way. Default: any."""


class PreviousAgent(Section):
    python: EntryPoint | None = None
    """In place of the agent's `python` and `command`."""
    command: Many[Verbatim] = ()
    """Likewise. It may name another interpreter, with other libraries."""
    service: str | None = None
    """A service of the compose files that runs the earlier version."""
    env: dict[str, Verbatim] = Field(default_factory=dict)
    """Variables that it had then."""
