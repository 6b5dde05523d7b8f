"""TLS inside the case. Importing this module registers the substitutes."""

import select
import ssl
from typing import Any

from ..processes.turn_state import TurnState, substitute, waiting_substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import Actor
from .polling import readiness
from .sockets import note_call


def _wrap(state: TurnState, process: VirtualProcess, original: Any, context: Any, *args: Any, **options: Any) -> Any:
    """A library such as aiohttp makes its context once, on import, before any instance's variables are there."""
    if context.verify_mode != ssl.CERT_NONE:
        context.load_verify_locations(cadata=process.case.network.authority.certificate)
    return original(context, *args, **options)


substitute(ssl.SSLContext, "wrap_bio")(_wrap)
substitute(ssl.SSLContext, "wrap_socket")(_wrap)


def _wait(actor: Actor, process: VirtualProcess, original: Any, own: ssl.SSLSocket, *args: Any, **options: Any) -> Any:
    """OpenSSL would wait in C, where the other end gets no turn."""
    timeout, ends = own.gettimeout(), process.case.network.ends_of(own)
    if ends and original.__name__ == "do_handshake":
        process.case.network.adopt(process.name, own, ends)  # it has taken the plain socket's place
    if timeout == 0 or not ends:
        return original(own, *args, **options)
    if original.__name__ in ("send", "write"):
        note_call(process, ends)
    while True:
        own.setblocking(False)
        try:
            result = original(own, *args, **options)
            break
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
            events = select.POLLIN if isinstance(error, ssl.SSLWantReadError) else select.POLLOUT
        finally:
            own.settimeout(timeout)
        if not actor.wait_for(readiness(own.fileno(), events), timeout, polls=True):
            raise TimeoutError("timed out")
    if original.__name__ == "read":
        ends.is_awaiting_answer = False
    return result


for _name in ("do_handshake", "read", "send", "write", "unwrap"):
    waiting_substitute(ssl.SSLSocket, _name)(_wait)
