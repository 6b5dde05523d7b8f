"""The brokers of a case, one a host, linked by routes into a full mesh.

A host is cut off by reloading its broker with route permissions that import and export nothing. Interest is withdrawn
on both sides and messages are dropped, never held back as they would be on a stalled TCP link.
"""

import secrets
from collections.abc import Callable
from itertools import permutations
from typing import Any

from ...errors import CannotTell
from .broker import Broker, Settings

Interest = set[tuple[str, str]]
_CONNECTIONS = "/connz?subs=detail&limit=100000"
_NOTHING = {"import": {"deny": [">"]}, "export": {"deny": [">"]}}


class Cluster:
    def __init__(self, make_broker: Callable[[int], Broker], *, jetstream: bool) -> None:
        self.brokers: dict[int, Broker] = {}
        self.cut_off: set[int] = set()
        self._make_broker = make_broker
        self._jetstream = jetstream
        self._seeds: dict[int, str] = {}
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
        if peers := [broker for broker in self.brokers.values() if broker.host != host]:
            self._seeds[host] = peers[0].route_address  # it tells the others
        self.brokers[host].start(self._settings(host))

    def _settings(self, host: int) -> Settings:
        settings: Settings = {"server_name": self.brokers[host].name}
        if self._jetstream:
            return settings | {"jetstream": {}}
        cluster = {
            "name": "simmatrix",
            "no_advertise": True,
            "authorization": {"user": "route", "password": self._password},
        }
        if host in self._seeds:
            cluster["routes"] = [f"nats://route:{self._password}@{self._seeds[host]}"]
        if host in self.cut_off:
            cluster["permissions"] = _NOTHING
        return settings | {"cluster": cluster}

    def restart(self, host: int) -> None:
        self.brokers[host].kill()
        self._start(host)
        self.forget()

    def set_cut(self, host: int, cut: bool) -> None:
        if cut == (host in self.cut_off):
            return
        self.cut_off ^= {host}
        broker = self.brokers[host]
        loaded = broker.monitor("/varz")["config_load_time"]
        broker.reload(self._settings(host))
        broker.wait_for("reload its settings", lambda: broker.monitor("/varz")["config_load_time"] != loaded)
        self.forget()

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
            if not routes:
                return f"the brokers of hosts {here} and {there} to link"
            known = _interest(routes)
            wanted = set() if {here, there} & self.cut_off else _interest(self.connections(there))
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
