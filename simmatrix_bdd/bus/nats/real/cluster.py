"""The brokers of a case, one a host, linked by routes into a full mesh.

Each broker dials those with lower numbers. A cut closes a host's links, so messages are lost, where a stalled link
would deliver them late. From nats-server 2.10 on, its broker is reloaded with no routes to dial and another password
for those that dial it. Route permissions would be quicker, but a reload of them still lets messages through.

Older servers are never reloaded. They lose subscriptions that arrive meanwhile and keep those of a route that closes
meanwhile, and their monitoring shows neither. Their routes pass through gates on this machine, which a cut shuts.

With JetStream, several brokers are one JetStream cluster of at least three, so that a majority outlasts the loss of
one. Those beyond the case's hosts are spares, to which no agent connects.
"""

import resource
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import permutations
from typing import Any

from ....contract.keys.bus import Bus
from ....errors import CannotTell
from ....network.closable_port import ClosablePort
from .. import consumers, jetstream
from .broker import PATIENCE, RealBroker, Settings
from .leaders import missing_leader

Interest = set[tuple[str, str]]
_CONNECTIONS = "/connz?subs=detail&limit=100000"
_SUBSCRIPTIONS = "/subsz?subs=1&acc=$G&limit=100000"
_SYSTEM = ("$SYS.", "$JS.", "$JSC.", "$NRG.", "_R_.")
_USUAL_MAX_PENDING = 64 * 1024 * 1024
_FORGETTING = 2.0
"""A route that was cut is dialled again once a second."""
_NO_PORT = 65536
_NOWHERE = f"127.0.0.1:{_NO_PORT}"
"""What brokers tell each other of their address. A link that they made from hearsay could not be cut."""


class Cluster:
    def __init__(
        self,
        make_broker: Callable[[int], RealBroker],
        make_gate: Callable[[Callable[[], int]], ClosablePort],
        bus: Bus,
    ) -> None:
        self.brokers: dict[int, RealBroker] = {}
        self.cut_off: set[int] = set()
        self._make_broker, self._make_gate = make_broker, make_gate
        self._gates: dict[tuple[int, int], ClosablePort] = {}
        self._bus = bus
        self._size = 0
        self._loaded: dict[int, Settings] = {}
        self._answers: dict[tuple[int, str], dict[str, Any]] = {}
        # A route that retries a freed port must never join another run's cluster.
        self._password = "p" + secrets.token_hex(16)

    def grow(self, hosts: int) -> None:
        """In order, because a route whose peer is not listening yet is retried only a second later."""
        self._size = max(hosts, self._bus.fewest_brokers)
        if self._has_elections:
            self._size = max(self._size, 3)
        _allow_open_files(256 + 2 * self._size**2)  # a gate takes three
        for host in range(len(self.brokers) + 1, self._size + 1):
            self.brokers[host] = self._make_broker(host)
            self._start(host)
        self._prepare_jetstream()

    @property
    def _has_elections(self) -> bool:
        return self._bus.jetstream and self._size > 1

    def _prepare_jetstream(self) -> None:
        """Elections take seconds, which must not come out of the agents' time."""
        if self._bus.jetstream and not self.cut_off:
            self._await_leaders()
            jetstream.create_declared(partial(jetstream.ask, self.brokers[1]), self._bus)
            self._await_leaders()

    def _await_leaders(self) -> None:
        deadline = time.monotonic() + 2 * PATIENCE
        self.forget()
        while self._has_elections and (awaited := self._unlinked_brokers(self._size) or self._missing_leader()):
            if time.monotonic() > deadline:
                raise CannotTell(f"waited {2 * PATIENCE:g}s in vain for {awaited}")
            time.sleep(0.05)
            self.forget()

    def _missing_leader(self) -> str | None:
        return missing_leader(self.jetstream_reports()) if self._has_elections and not self.cut_off else None

    def jetstream_reports(self) -> consumers.Reports:
        return {broker.name: self.ask(host, consumers.REPORT) for host, broker in self.brokers.items()}

    def linked_broker(self) -> RealBroker:
        """One that is not cut off, if there is any."""
        return self.brokers[min(self.brokers, key=lambda host: host in self.cut_off)]

    def _start(self, host: int) -> None:
        self._loaded[host] = self._settings(host)
        self.brokers[host].start(self._loaded[host])

    def _settings(self, host: int) -> Settings:
        settings: Settings = {"server_name": self.brokers[host].name, "max_payload": self._bus.max_payload}
        # A client for which more than this is waiting is dropped as a slow consumer.
        settings["max_pending"] = max(_USUAL_MAX_PENDING, 8 * self._bus.max_payload)
        if self._bus.jetstream:
            settings["jetstream"] = {}
            if not self._has_elections:
                return settings
        cut = host in self.cut_off and self._reloadable
        lower = [] if cut else [self._route(host, other) for other in range(1, host)]
        if self._has_elections:
            # JetStream takes the number of routes for the size of the cluster, and so for what a majority is.
            lower += [f"127.0.0.1:{_NO_PORT + other}" for other in range(len(lower) + 1, self._size + 1)]
        else:
            # With only the default accounts, a cluster would leave JetStream requests unanswered, and not refuse them.
            settings["accounts"] = {"UNUSED": {}}
        settings["cluster"] = {
            "name": "simmatrix",
            "advertise": _NOWHERE,
            "no_advertise": True,
            "authorization": {"user": "route", "password": self._password + ("-cut" if cut else "")},
            "routes": [f"nats://route:{self._password}@{address}" for address in lower],
        }
        return settings

    def _route(self, host: int, other: int) -> str:
        if self._reloadable:
            return self.brokers[other].route_address
        if (host, other) not in self._gates:
            self._gates[host, other] = self._make_gate(lambda: self.brokers[other].route_port)
        return self._gates[host, other].address

    @cached_property
    def version(self) -> str:
        return str(self.brokers[1].monitor("/varz")["version"])

    @property
    def _reloadable(self) -> bool:
        major, minor, *_ = self.version.split(".")
        return (int(major), int(minor)) >= (2, 10)

    def restart(self, host: int) -> None:
        self.brokers[host].kill()
        self._start(host)
        self._relink()  # its port for routes may be a new one
        self._prepare_jetstream()

    def set_cut(self, host: int, cut: bool) -> None:
        self.cut_off = self.cut_off | {host} if cut else self.cut_off - {host}
        self._relink()
        self._prepare_jetstream()

    def mend_cuts(self) -> None:
        if self.cut_off:
            self.cut_off = set()
            self._relink()

    def has_forgotten_its_clients(self) -> bool:
        """Whether all brokers are up and linked, and none has a connection or knows of a subscription."""
        deadline = time.monotonic() + _FORGETTING
        with suppress(CannotTell):
            while time.monotonic() < deadline:
                self.forget()
                if not any(map(self.connections, self.brokers)) and not self._unlinked_brokers(len(self.brokers)):
                    self.forget()
                    return True
                time.sleep(0.01)
        return False

    def _relink(self) -> None:
        self.forget()
        for ends, gate in self._gates.items():
            gate.set_shut(not self.cut_off.isdisjoint(ends))
        for host in self.brokers:
            if (settings := self._settings(host)) != self._loaded[host]:
                self._reload(host, settings)

    def _reload(self, host: int, settings: Settings) -> None:
        broker = self.brokers[host]
        self._loaded[host], before = settings, broker.monitor("/varz")["config_load_time"]
        broker.reload(settings)
        broker.wait_for("reload its settings", lambda: broker.monitor("/varz")["config_load_time"] != before)

    def forget(self) -> None:
        """Answers are kept until time has passed, because each instance asks the same of its broker."""
        self._answers.clear()

    def ask(self, host: int, path: str) -> dict[str, Any]:
        if (host, path) not in self._answers:
            self._answers[host, path] = self.brokers[host].monitor(path)
        return self._answers[host, path]

    def connections(self, host: int) -> list[dict[str, Any]]:
        return self.ask(host, _CONNECTIONS).get("connections") or []

    def unlinked(self, hosts: int) -> str | None:
        return self._unlinked_brokers(self._size if self._has_elections else hosts) or self._missing_leader()

    def _unlinked_brokers(self, hosts: int) -> str | None:
        """Each broker has to know exactly what the others want: stale interest would swallow a queue's messages."""
        for here, there in permutations(range(1, hosts + 1), 2):
            peer = self.ask(there, _CONNECTIONS)["server_id"]
            routes = [r for r in self.ask(here, "/routez?subs=detail").get("routes") or [] if r["remote_id"] == peer]
            apart = {here, there} & self.cut_off
            # A broker that keeps dialling one that is cut off shows a route for an instant, until it is refused.
            if routes and here in self.cut_off:
                return f"the link between hosts {here} and {there} to close"
            if not routes and not apart:
                return f"the brokers of hosts {here} and {there} to link"
            known, wanted = _interest(details(routes)), set() if apart else _interest(self._subscriptions(there))
            if missing := wanted - known:
                return f"the subscription to {min(missing)[0]} on host {there} to reach host {here}"
            if stale := known - wanted:
                return f"host {here} to forget the subscription to {min(stale)[0]} on host {there}"
        return None

    def _subscriptions(self, host: int) -> list[dict[str, Any]]:
        if self._has_elections:  # a stream subscribes too, and has no connection
            return self.ask(host, _SUBSCRIPTIONS).get("subscriptions_list") or []
        return details(self.connections(host))


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def details(connections: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [detail for connection in connections for detail in connection.get("subscriptions_list_detail") or []]


def _interest(subscriptions: list[dict[str, Any]]) -> Interest:
    """What clients subscribe to, without the brokers' own system traffic."""
    return {
        (detail["subject"], detail.get("qgroup", ""))
        for detail in subscriptions
        if detail.get("account", "$G") == "$G" and not detail["subject"].startswith(_SYSTEM)
    }
