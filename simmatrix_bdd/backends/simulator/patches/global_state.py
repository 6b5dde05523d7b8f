"""State that a process has once, and that instances must not share. Importing this registers the substitutes."""

import logging
import random
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..processes.turn_state import SUBSTITUTES, TurnState, substitute
from ..processes.virtual_process import VirtualProcess

_LOGGER_SETTINGS = {"level", "propagate", "disabled", "filters"}
_LIBRARY_GLOBALS = [
    ("anyio._backends._asyncio", "_threadpool"),
    ("anyio._backends._asyncio", "_task_states"),
    ("anyio.lowlevel", "_run_vars"),
    ("fastapi.routing", "_endpoint_context_cache"),
]
"""Each begins as an empty object of its type. Shared, it would hold the threads, tasks or code of dead instances."""


def _own_once_changed(owner: Any, name: str, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
    """What a library sets while it is imported holds for all, since it is imported only once."""

    @substitute(owner, name)
    def _(state: TurnState, process: VirtualProcess, original: Any, *args: Any, **options: Any) -> Any:
        if not state.importing_library():
            process.settings.claim(write, read, write)
        return original(*args, **options)


_generator: Any = random._inst


@substitute(random, "seed")
def _seed(state: TurnState, process: VirtualProcess, original: Any, *args: Any, **options: Any) -> None:
    """Until an instance seeds it, draws from the case's generator are as good as draws from one of its own."""
    process.settings.claim(_generator.setstate, _generator.getstate, _generator.setstate)
    _generator.seed(*args, **options)


_own_once_changed(random, "setstate", random.getstate, random.setstate)
_own_once_changed(socket, "setdefaulttimeout", socket.getdefaulttimeout, socket.setdefaulttimeout)
_own_once_changed(logging, "disable", lambda: logging.root.manager.disable, logging.disable)
_own_once_changed(logging, "setLogRecordFactory", logging.getLogRecordFactory, logging.setLogRecordFactory)


def _set_on_logger(logger: logging.Logger, name: str, value: object) -> None:
    state = TurnState.active
    is_a_change = name in _LOGGER_SETTINGS and name in vars(logger) and (logger, name) != (logging.root, "level")
    if is_a_change and state and state.current and not state.importing_library():
        state.current.settings.claim((logger, name), partial(getattr, logger, name), partial(_write, logger, name))
        if name == "level":
            state.current.settings.claim("the levels that loggers remember", object, _forget_levels)
    object.__setattr__(logger, name, value)


def _write(logger: logging.Logger, name: str, value: object) -> None:
    vars(logger)[name] = value


def _forget_levels(_: object) -> None:
    logging.root.manager._clear_cache()  # type: ignore[attr-defined]


SUBSTITUTES.append((logging.Logger, "__setattr__", _set_on_logger))


def _change_filters(state: TurnState, process: VirtualProcess, original: Any, logger: Any, filter: Any) -> None:
    if isinstance(logger, logging.Logger):
        logger.filters = logger.filters[:]
    original(logger, filter)


substitute(logging.Filterer, "addFilter")(_change_filters)
substitute(logging.Filterer, "removeFilter")(_change_filters)


def own_library_globals(process: VirtualProcess, *, has_used_them: bool) -> None:
    """At the start and the end of a turn. An instance that has imported the library meanwhile keeps what it found."""
    for place in _LIBRARY_GLOBALS:
        module_name, name = place
        if (module := sys.modules.get(module_name)) and place not in process.settings:
            members = vars(module)
            try:
                existing, fresh = members[name], type(members[name])()
            except (KeyError, TypeError):  # in this release of the library
                continue
            own, members[name] = (existing, fresh) if has_used_them else (fresh, existing)
            process.settings.claim(place, partial(members.get, name), partial(members.__setitem__, name))
            members[name] = own
