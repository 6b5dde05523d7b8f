"""The brokers of a case, one a host, linked by routes into a full mesh.

Each broker dials those with lower numbers. A host is cut off by reloading its broker with no routes to dial and another
password for those that dial it. That closes the links, so messages are lost, where a stalled link would deliver them
late. Route permissions would be quicker, but a reload of them still lets messages through (seen in 2.9 and 2.15).
"""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from itertools import permutations
from typing import Any

from ...errors import CannotTell
from .broker import Broker, Settings

Interest = set[tuple[str, str]]
_CONNECTIONS = "/connz?subs=detail&limit=100000"
_REJOIN_TRIES = 5
_NOWHERE = "127.0.0.1:65536"
"""What brokers tell each other of their address. A link that they made from hearsay could not be cut."""


class Cluster:
    def __init__(self, make_broker: Callable[[int], Broker], *, jetstream: bool) -> None:
        self.brokers: dict[int, Broker] = {}
        self.cut_off: set[int] = set()
        self._make_broker = make_broker
        self._jetstream = jetstream
        self._loaded: dict[int, Settings] = {}
        self._answers: dict[tuple[int, str], dict[str, Any]] = {}
        # A route that retries a freed port must never join another run's cluster.
        self._password = "p" + secrets.token_hex(16)

    def grow(self, hosts: int) -> None:
        """In order, because a route whose peer is not listening yet is retried only a second later."""
        if hosts > 1 and self._jetstream:
            raise CannotTell(
                f"this case has {hosts} hosts, and bus.jetstream runs on one host only: set matrix.topology to false"
            )
        for host in range(len(self.brokers) + 1, hosts + 1):
            self.brokers[host] = self._make_broker(host)
            self._start(host)

    def _start(self, host: int) -> None:
        self._loaded[host] = self._settings(host)
        self.brokers[host].start(self._loaded[host])

    def _settings(self, host: int) -> Settings:
        settings: Settings = {"server_name": self.brokers[host].name}
        if self._jetstream:
            return settings | {"jetstream": {}}
        cut = host in self.cut_off
        lower = [] if cut else [self.brokers[other].route_address for other in range(1, host)]
        settings["cluster"] = {
            "name": "simmatrix",
            "advertise": _NOWHERE,
            "no_advertise": True,
            "authorization": {"user": "route", "password": self._password + ("-cut" if cut else "")},
            "routes": [f"nats://route:{self._password}@{address}" for address in lower],
        }
        return settings

    def restart(self, host: int) -> None:
        self.brokers[host].kill()
        self._start(host)
        for other in self.brokers:  # its port for routes may be a new one
            self._reload(other)

    def set_cut(self, host: int, cut: bool) -> None:
        for _ in range(_REJOIN_TRIES):
            self.cut_off = self.cut_off | {host} if cut else self.cut_off - {host}
            if not self._reload(host) or cut:
                return
            # A peer's call was under way when the peer was paused, so the link formed during the reload after all.
            self.set_cut(host, True)
        raise CannotTell(f"the broker of host {host} kept linking before it had reloaded its settings")

    def _reload(self, host: int) -> bool:
        """Whether the broker reloaded, and had a link by the end of it."""
        broker, settings = self.brokers[host], self._settings(host)
        self.forget()
        if settings == self._loaded[host]:
            return False
        with ExitStack() as still:
            # nats-server 2.9 loses subscriptions that a route brings while it reloads, and still lists them.
            for other in self.brokers.values():
                if other is not broker and host not in self.cut_off:
                    still.callback(other.resume)
                    other.pause()
            self._loaded[host], before = settings, broker.monitor("/varz")["config_load_time"]
            broker.reload(settings)
            broker.wait_for("reload its settings", lambda: broker.monitor("/varz")["config_load_time"] != before)
            return bool(broker.monitor("/routez").get("routes"))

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
            known, wanted = _interest(routes), set() if apart else _interest(self.connections(there))
            if missing := wanted - known:
                return f"the subscription to {min(missing)[0]} on host {there} to reach host {here}"
            if stale := known - wanted:
                return f"host {here} to forget the subscription to {min(stale)[0]} on host {there}"
        return None


def details(connections: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [detail for connection in connections for detail in connection.get("subscriptions_list_detail") or []]


def _interest(connections: list[dict[str, Any]]) -> Interest:
    """What clients subscribe to, without the brokers' own system traffic."""
    return {
        (detail["subject"], detail.get("qgroup", ""))
        for detail in details(connections)
        if detail.get("account", "$G") == "$G" and not detail["subject"].startswith(("$SYS.", "$JS.", "_R_."))
    }
