"""The reference fleet's healthy case on each backend, beside a plain Compose cycle."""

import argparse
import json
import os
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from socket import create_connection
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from simmatrix_bdd import SimFleet, load_contract
from simmatrix_bdd.backends.docker.compose.project import find_compose
from simmatrix_bdd.bus.nats.protocol.wire import Publish

ROOT = Path(__file__).parent.parent
CONTRACT = load_contract(ROOT / "simmatrix.yaml")
CALM = CONTRACT.window + CONTRACT.bus.quiet


def case_on(backend: str) -> Callable[[], None]:
    def case() -> None:
        with SimFleet(CONTRACT, backend=backend) as fleet:
            fleet.run()
            fleet.verify()

    return case


class PlainCompose:
    """`up -d --wait`, the signal, the same waits as SimFleet's, and `down -v`. It does not read the database."""

    def __init__(self, folder: Path) -> None:
        # A project, an image name and ports of its own, so that a deployment of the aviary is not disturbed.
        services = [agent.service for agent in CONTRACT.agents.values()]
        override = folder / "override.json"
        override.write_text(
            json.dumps({"services": {s: {"image": "simmatrix-benchmark"} for s in ["schema", *services]}})
        )
        files = [f"--file={file}" for file in (ROOT / "compose/docker-compose.yml", override)]
        self.command = [*find_compose()[0], f"--project-name=simmatrix-benchmark-{os.getpid()}", *files]
        self.env = os.environ | {"NATS_PORT": "", "NATS_MONITOR_PORT": "", "WINDOW_SECONDS": str(CONTRACT.window)}
        self.run("build")

    def run(self, *arguments: str) -> str:
        done = subprocess.run([*self.command, *arguments], env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return done.stdout

    def cycle(self) -> None:
        try:
            self.run("up", "--detach", "--wait")
            backbone = json.loads(self.run("ps", "--format=json", "backbone"))
            ports = {port["TargetPort"]: port["PublishedPort"] for port in backbone["Publishers"]}
            deadline = time.monotonic() + CONTRACT.bus.timeout
            while subscribed(ports[8222]) < len(CONTRACT.agents):
                if time.monotonic() > deadline:
                    raise SystemExit("the agents did not subscribe")
                time.sleep(0.025)
            signal = {"id": str(uuid.uuid4()), "heard_at": datetime.now(UTC).isoformat(), "call": "american-crow"}
            with closing(create_connection(("127.0.0.1", ports[4222]), CONTRACT.bus.timeout)) as bus:
                bus.sendall(b"CONNECT {}\r\nSUB aviary.entities 1\r\n")
                bus.sendall(Publish("aviary.sound", "", b"", json.dumps(signal).encode()).encode())
                with bus.makefile("rb") as lines:
                    next(line for line in lines if line.startswith(b"MSG aviary.entities"))
            time.sleep(CALM)
        finally:
            self.run("down", "--volumes")


def subscribed(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/connz") as answer:
        return sum(bool(connection["subscriptions"]) for connection in json.load(answer)["connections"])


def timed(action: Callable[[], None]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; medians of {rounds} rounds, after a first case")
    with ExitStack() as stack:
        plain = PlainCompose(Path(stack.enter_context(TemporaryDirectory())))
        stack.callback(subprocess.run, ["docker", "image", "rm", "simmatrix-benchmark"], capture_output=True)
        cases = {backend: case_on(backend) for backend in ("in-process", "process", "docker")}
        first = {name: timed(case) for name, case in cases.items()}
        times: dict[str, list[float]] = {name: [] for name in (*cases, "compose")}
        for _ in range(rounds):
            for name, case in (cases | {"compose": plain.cycle}).items():
                times[name] += [timed(case) for _ in range(30 if name == "in-process" else 1)]
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in median.items():
        print(f"{name:<11}{seconds:8.3f} s" + (f"   (first case {first[name]:.1f} s)" if name in first else ""))
    waiting = CONTRACT.window + CALM
    print(f"in-process is {median['process'] / median['in-process']:.0f} times as fast as process (aim: 100)")
    print(f"docker is {median['compose'] / median['docker']:.1f} times as fast as compose (aim: 3)")
    print(
        f"without the {waiting:g} s that both wait for the window and for calm: "
        f"{(median['compose'] - waiting) / (median['docker'] - waiting):.1f} times"
    )


if __name__ == "__main__":
    main()
