"""Parses a bundle of certificates only when its context is first used. Importing this registers the substitutes.

An HTTP client such as httpx loads one whenever it is made, even for plain HTTP. That takes as long as a whole case.
"""

import os
import ssl
from contextlib import suppress
from functools import partial
from io import FileIO
from typing import Any

from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess

_FEWEST_IN_A_BUNDLE = 20
_USES = ("_wrap_bio", "_wrap_socket", "get_ca_certs", "cert_store_stats")
_load = ssl.SSLContext.load_verify_locations
_sound: set[int] = set()
"""The hashes of those that have been parsed. One that is new or broken is parsed at once."""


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
    may_wait = context.protocol == ssl.PROTOCOL_TLS_CLIENT and vars(context).keys().isdisjoint(_USES)
    bundle = _bundle_in(cafile) if may_wait else ""
    if not bundle or hash(bundle) not in _sound:
        original(context, cafile, capath, cadata)
        _sound.add(hash(bundle))
        return
    if capath is not None or cadata is not None:
        original(context, None, capath, cadata)
    vars(context).update({name: partial(_use, context, bundle, name) for name in _USES})


@substitute(ssl.SSLContext, "set_default_verify_paths")
def _load_the_usual(state: TurnState, process: VirtualProcess, original: Any, context: ssl.SSLContext) -> None:
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        with suppress(OSError):  # the original passes over a broken file
            return context.load_verify_locations(paths.cafile, paths.capath)
    original(context)


def _bundle_in(path: Any) -> str:
    """Empty unless the file has many certificates and nothing else. It is read now, since it may be gone later."""
    with suppress(OSError, TypeError, ValueError):
        if os.path.isfile(os.fspath(path)):  # noqa: PTH113
            with FileIO(path) as file:
                text = file.readall().decode("ascii", "ignore")
            if text.count("-----BEGIN") == text.count("-----BEGIN CERTIFICATE-") >= _FEWEST_IN_A_BUNDLE:
                return text
    return ""


def _use(context: ssl.SSLContext, bundle: str, name: str, /, *args: Any, **options: Any) -> Any:
    if name in vars(context):  # a caller may have kept the method
        for each in _USES:
            del vars(context)[each]
        _load(context, cadata=bundle)
    return getattr(context, name)(*args, **options)
