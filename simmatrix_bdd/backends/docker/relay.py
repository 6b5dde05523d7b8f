"""Lets a run's containers, and nobody else, reach a port on this machine's loopback."""

import asyncio
from contextlib import suppress
from ipaddress import ip_address, ip_network

from ...errors import CannotTell
from ..real.switchboard import Stream, Switchboard
from .engine import Json


def open_relay(switchboard: Switchboard, network: Json, port: int) -> str:
    """Returns the host and port to call from a container."""
    addressing = network["IPAM"]["Config"][0]
    subnet = ip_network(addressing["Subnet"])
    gateway = addressing.get("Gateway") or str(subnet[1])

    async def serve(caller: Stream, server: Stream) -> None:
        peer = caller[1].get_extra_info("peername")
        if peer and ip_address(peer[0]) in subnet and peer[0] != gateway:
            await asyncio.gather(_pour(caller[0], server[1]), _pour(server[0], caller[1]))

    try:
        return f"{gateway}:{switchboard.forward(gateway, lambda: port, serve)}"
    except OSError as error:
        raise CannotTell(
            f"containers cannot reach the scripted model, because their network's gateway {gateway} is not an address "
            f"of this machine ({error}). That needs an engine that runs directly on Linux; otherwise use @process"
        ) from None


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()
    with suppress(OSError):
        if not sink.is_closing():
            sink.write_eof()
