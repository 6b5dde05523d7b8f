"""Reads a bundle of certificates only when its context is first used. Importing this registers the substitutes.

An HTTP client such as httpx reads one whenever it is made, even for plain HTTP. That takes as long as a whole case.
"""

import os
import ssl
from contextlib import suppress
from functools import partial
from typing import Any

from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess

_SMALLEST_BUNDLE = 50_000
_USES = ("_wrap_bio", "_wrap_socket", "get_ca_certs", "cert_store_stats")
_load = ssl.SSLContext.load_verify_locations
_sound: set[object] = set()
"""The files that have been read, each as it was then. A file that is new or broken is read at once."""


@substitute(ssl.SSLContext, "load_verify_locations")
def _load_later(
    state: TurnState,
    process: VirtualProcess,
    original: Any,
    context: ssl.SSLContext,
    cafile: Any = None,
    capath: Any = None,
    cadata: Any = None,
) -> None:
    is_plain = context.protocol == ssl.PROTOCOL_TLS_CLIENT and cadata is None and vars(context).keys().isdisjoint(_USES)
    bundle = _bundle_at(cafile) if is_plain else None
    if bundle and bundle in _sound:
        load = partial(_load, context, os.path.abspath(cafile), capath)  # noqa: PTH100
        vars(context).update({name: partial(_use, context, load, name) for name in _USES})
    else:
        original(context, cafile, capath, cadata)
        _sound.add(bundle)


@substitute(ssl.SSLContext, "set_default_verify_paths")
def _load_the_usual(state: TurnState, process: VirtualProcess, original: Any, context: ssl.SSLContext) -> None:
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        with suppress(OSError):  # the original passes over a broken file
            return context.load_verify_locations(paths.cafile, paths.capath)
    original(context)


def _bundle_at(path: Any) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, TypeError, ValueError):
        return None
    return (found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns) if found.st_size > _SMALLEST_BUNDLE else None


def _use(context: ssl.SSLContext, load: partial[None], name: str, /, *args: Any, **options: Any) -> Any:
    for each in _USES:
        del vars(context)[each]
    load()
    return getattr(context, name)(*args, **options)
