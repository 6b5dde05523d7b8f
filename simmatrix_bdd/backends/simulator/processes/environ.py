"""Gives each instance an `os.environ` of its own."""

import os
from collections.abc import Iterator

from ..scheduler.frames import agent_frames
from .turn_state import TurnState


class Environ(dict[bytes, bytes]):
    _listed_by: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        """A library that copies the whole environment is not after any one variable. A settings class is."""
        callers = (frame.f_globals.get("__name__", "") for frame in agent_frames())
        if TurnState.active and not any(name.startswith("pydantic_settings") for name in callers):
            self._listed_by = TurnState.active.importing_library()
        return super().__iter__()

    def __getitem__(self, key: bytes) -> bytes:
        name, state = os.fsdecode(key), TurnState.active
        if state and state.current and name in state.varying:
            library = state.importing_library()
            if library and library != self._listed_by:
                state.current.refuse(
                    f"imports {library}, which reads {name} once for all instances, unless its folder is in pythonpath"
                )
        return super().__getitem__(key)


def environ_with(variables: dict[str, str]) -> Environ:
    environ = Environ(os.environ._data)  # type: ignore[attr-defined]
    environ.update({os.fsencode(key): os.fsencode(value) for key, value in variables.items()})
    return environ
