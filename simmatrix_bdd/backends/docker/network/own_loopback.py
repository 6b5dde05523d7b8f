"""For code that looks for its broker on loopback: a relay that holds an instance's network, as in a pod.

It listens there before the instance starts, and has the names and the address by which others know the instance.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from ....contract import Contract
from ....errors import CannotTell
from ..engine.client import Json
from .run_network import RunNetwork

_NAMING = ("Hostname", "Domainname")
_RESOLVING = ("Dns", "DnsOptions", "DnsSearch", "ExtraHosts")
Routes = Mapping[tuple[str, int], Callable[[], int]]
"""By an address and a port in the container: the loopback port of this machine that they lead to."""


def loopback_address(contract: Contract) -> str | None:
    """Where `bus.address` is on a container's own loopback. `None` if it is a name that can lead elsewhere."""
    host = contract.bus.address.host if contract.bus.address else ""
    if host in ("localhost", "0.0.0.0"):
        return "127.0.0.1"
    try:
        is_loopback = ip_address(host).is_loopback
    except ValueError:
        return None
    if not is_loopback:
        raise CannotTell(
            f"bus.address: in containers, {host} would lead out of the run, to a broker that it did not start. "
            "Have the code use a name or a loopback address"
        )
    return host


class OwnLoopback:
    def __init__(self, network: RunNetwork, name: str, config: Json, ways: Routes) -> None:
        """`config` is the instance's, which `self.guest` replaces."""
        host = config["HostConfig"]
        place = {key: config.get(key) for key in (*_NAMING, "NetworkingConfig")}
        place["HostConfig"] = {key: host.get(key) for key in (*_RESOLVING, "NetworkMode")}
        moved = dict.fromkeys([*_NAMING, "NetworkingConfig", "ExposedPorts"])
        shared = dict.fromkeys(_RESOLVING) | {"NetworkMode": f"container:{name}"}
        self.guest: Json = config | moved | {"HostConfig": host | shared}
        self.name = name
        self._relay = network.make_relay(name, place)
        self._ways = ways
        self._listeners = ExitStack()
        self._started = False

    def start(self) -> None:
        if not self._started:
            self._started = True
            self._relay.start()
            for (address, port), target in self._ways.items():
                self._listen(address, port, target)
                with suppress(CannotTell):  # it need not have IPv6, and where it has, localhost may be that first
                    self._listen("::1", port, target)

    def _listen(self, address: str, port: int, target: Callable[[], int]) -> None:
        self._listeners.enter_context(self._relay.listening(address, port, lambda _: target()))

    def remove(self) -> None:
        self._listeners.close()
        self._relay.remove()
