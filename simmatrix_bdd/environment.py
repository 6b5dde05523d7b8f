"""behave's hooks. Import them all into features/environment.py, or call them from the project's own."""

from typing import Any

from .errors import CannotTell
from .steps.running.run import BehaveRun
from .steps.running.selection import drop_unselected_matrix
from .steps.running.session import HOOKS_MISSING

__all__ = ["after_all", "after_scenario", "before_all", "before_scenario"]


def before_all(context: Any) -> None:
    context.config.setup_logging()  # what behave does when a project has no before_all
    context.simmatrix_run = BehaveRun(context.config)
    if not context.config.userdata.get("part"):
        drop_unselected_matrix(context)


def before_scenario(context: Any, scenario: Any) -> None:
    _run(context).begin(context, scenario)


def after_scenario(context: Any, scenario: Any) -> None:
    _run(context).end(scenario)


def after_all(context: Any) -> None:
    _run(context).finish(context)


# Tells behave not to swallow what these print: notes, hints and the reasons for a failed run.
before_scenario.capture = after_scenario.capture = after_all.capture = False  # type: ignore[attr-defined]


def _run(context: Any) -> BehaveRun:
    run: BehaveRun | None = getattr(context, "simmatrix_run", None)
    if run is None:
        raise CannotTell(HOOKS_MISSING)
    return run
