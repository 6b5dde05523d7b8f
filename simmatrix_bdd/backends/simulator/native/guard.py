"""Keeps libraries that open sockets in C from reaching anything. Importing this module registers the substitutes.

Such a socket would be a real one, outside the case and unseen. So while agents run, each loaded library's calls of
`connect` and its like come here. An agent's call fails before it reaches the kernel, and its case has no verdict.
Only libpq is led to the stores of the case instead.
"""

import _imp
import atexit
import contextlib
import ctypes
import errno
from _thread import get_ident, get_native_id
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..processes.turn_state import TurnState, current_process, substitute
from ..processes.virtual_process import SharedByProcesses, VirtualProcess
from ..scheduler.actors import Actor, current_actor
from .calls import FUNCTIONS
from .grpc import cover_grpc
from .libpq import stand_in_for
from .linkage import IS_SUPPORTED, LIBC, Linkage, Slot
from .threads import NativeThreads

_LEFT_ALONE = ("libpython", "_socket.", "libc.so", "ld-", "libnss_", "libresolv", "libuuid", "_uuid.")
"""Python's own sockets have substitutes. The others are the system's, and look up users or make ids."""
_LOADERS = ("_cffi_backend.", "libltdl", "libodbc")
"""They load further libraries unseen, but have to look up a function before they can call it."""
_raise_what_is_pending = ctypes.pythonapi.PyErr_Occurred


class SocketGuard:
    def __init__(self) -> None:
        self._linkage = Linkage(FUNCTIONS) if IS_SUPPORTED else None
        self._real = {name: function.prototype((name, LIBC)) for name, function in FUNCTIONS.items()}
        self._slots: list[tuple[Slot, int, int]] = []
        """Each with the address of our function, and that of libc's."""
        self._callbacks: list[object] = []
        self._threads = NativeThreads()
        self._is_up = False
        self._caught: set[str] = set()
        self._latest: tuple[object, SharedByProcesses] | None = None
        """The run and the case that virtual time last passed in."""
        atexit.register(self._leave_the_interpreter)

    @contextlib.contextmanager
    def guarding(self, run: object, case: SharedByProcesses) -> Iterator[None]:
        """It stays up afterwards for as long as a library has threads that an agent made it start."""
        self._latest = run, case
        cover_grpc()
        self._threads.begin(run)
        self._set(is_up=True)
        try:
            yield
        finally:
            self._threads.end()
            if not self._threads.owners:
                self._set(is_up=False)
                self._latest = None

    def cover_new_libraries(self) -> None:
        if self._linkage and self._linkage.has_news:
            for slot in filter(_is_guarded, self._linkage.new_slots()):
                callback = FUNCTIONS[slot.function].prototype(partial(self._call, slot))
                self._callbacks.append(callback)
                self._slots.append((slot, _address_of(callback), _address_of(self._real[slot.function])))
                if self._is_up:
                    slot.address.value = _address_of(callback)

    def _set(self, *, is_up: bool) -> None:
        self.cover_new_libraries()
        self._is_up = is_up
        for slot, ours, real in self._slots:
            slot.address.value = ours if is_up else real

    def _call(self, slot: Slot, *arguments: Any) -> Any:
        """On whichever thread the library calls it. Nothing can be raised through C, so an agent runs on for now."""
        try:
            _raise_what_is_pending()
        except BaseException:
            if process := current_process():
                process.refuse_later(f"calls {slot.library} while an exception is on its way, which is lost here")
        if slot.function == "dlsym":
            self.cover_new_libraries()
        actor, process, real = current_actor(), current_process(), self._real[slot.function]
        stand_in = stand_in_for(slot)
        if actor and process and stand_in and (result := stand_in(actor, process, real, *arguments)) is not None:
            return result
        describe = FUNCTIONS[slot.function].deed
        deed = describe(*arguments) if describe else None
        if deed and self._is_refused(f"{deed} through {slot.library}, which opens its sockets in C"):
            self._caught.add(slot.library)
            ctypes.set_errno(errno.EACCES)
            return -1
        return real(*arguments)

    def _is_refused(self, deed: str) -> bool:
        actor, process = Actor.running, current_process()
        if process and actor and actor.ident == get_ident():
            process.refuse_later(deed)
            return True
        owner = self._threads.owner_of(get_native_id())
        if self._latest and self._latest[0] is owner:
            self._latest[1].refuse("an agent", deed)
        return owner is not None

    def _leave_the_interpreter(self) -> None:
        """A thread that keeps trying must neither call Python nor succeed. `getpeername` fails for its arguments."""
        self._set(is_up=False)
        for slot, _, _ in self._slots:
            if self._threads.owners and slot.library in self._caught and _reaches_out(slot):
                slot.address.value = _address_of(LIBC.getpeername)


def _reaches_out(slot: Slot) -> bool:
    return slot.function != "dlsym" and FUNCTIONS[slot.function].deed is not None


def _is_guarded(slot: Slot) -> bool:
    if slot.function == "dlsym":
        return slot.library.startswith(_LOADERS)
    return bool(stand_in_for(slot)) or (_reaches_out(slot) and not slot.library.startswith(_LEFT_ALONE))


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


GUARD = SocketGuard()


def _load(state: TurnState, process: VirtualProcess, original: Any, *args: Any) -> Any:
    loaded = original(*args)
    GUARD.cover_new_libraries()
    return loaded


substitute(_imp, "create_dynamic")(_load)
substitute(ctypes, "_dlopen")(_load)
