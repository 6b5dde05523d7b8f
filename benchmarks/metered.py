"""A behave run that measures itself, with any release. A project's environment.py gets `hooks` added to its own."""

import json
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from greenlet import getcurrent

from simmatrix_bdd import SimFleet

_ON_BEHALF_OF_AGENTS = ("simmatrix_bdd.backends.simulator.drivers.sqlite",)
_SAMPLE = 0.002


@dataclass
class Metered:
    seconds: float = 0.0
    """Of the whole command."""
    cpu: float = 0.0
    """From before_all to after_all."""
    fleets: int = 0
    verdicts: list[tuple[str, str]] = field(default_factory=list)
    slowest: float = 0.0
    megabytes: list[float] = field(default_factory=list)
    """The peak after each scenario."""
    samples: dict[str, int] = field(default_factory=Counter)

    def shares(self) -> str:
        total = sum(self.samples.values())
        return ", ".join(f"{whose} {count / total:.0%}" for whose, count in Counter(self.samples).most_common())


def meter(folder: Path) -> Path:
    with (folder / "features/environment.py").open("a") as file:
        print(f"\nimport sys\nsys.path.append({str(Path(__file__).parent)!r})", file=file)
        print("from metered import hooks\nglobals().update(hooks(dict(globals())))", file=file)
    return folder


def behave(folder: Path, *arguments: str) -> Metered:
    """With `-Dsample`, it also finds out whose code the time goes into."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "behave", "--format=null", "--no-skipped", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"behave failed in {folder}:\n{done.stdout[-2000:]}{done.stderr}")
    return Metered(**json.loads((folder / "metered.json").read_text()) | {"seconds": time.perf_counter() - began})


def hooks(inner: dict[str, Any]) -> dict[str, Any]:
    metered, enter = Metered(), SimFleet.__enter__

    def counting(fleet: SimFleet) -> SimFleet:
        metered.fleets += 1
        return enter(fleet)

    def sample(number: int, frame: FrameType | None) -> None:
        metered.samples[_whose(frame)] += 1

    def before_all(context: Any) -> None:
        inner.get("before_all", id)(context)
        SimFleet.__enter__ = counting
        if "sample" in context.config.userdata:
            signal.signal(signal.SIGPROF, sample)
            signal.setitimer(signal.ITIMER_PROF, _SAMPLE, _SAMPLE)
        metered.cpu = -time.process_time()

    def after_scenario(context: Any, scenario: Any) -> None:
        inner.get("after_scenario", lambda *_: None)(context, scenario)
        metered.verdicts.append((scenario.name.partition(" -- ")[0], scenario.status.name))
        metered.slowest = max(metered.slowest, scenario.duration)
        metered.megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

    def after_all(context: Any) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        metered.cpu += time.process_time()
        metered.samples = dict(metered.samples)
        Path("metered.json").write_text(json.dumps(asdict(metered)))

    return {hook.__name__: hook for hook in (before_all, after_scenario, after_all)}


def _whose(frame: FrameType | None) -> str:
    """Of the standard library, only asyncio counts by itself. A library counts for whoever has the turn."""
    is_an_agents_turn = getcurrent().parent is not None
    for module in _modules(frame):
        package = module.partition(".")[0]
        if package == "simmatrix_bdd" and module not in _ON_BEHALF_OF_AGENTS:
            return "simmatrix"
        if package == "behave":
            return "behave"
        if is_an_agents_turn and (package == "asyncio" or package not in sys.stdlib_module_names):
            return "the agents with their libraries"
    return "the agents with their libraries" if is_an_agents_turn else "behave"


def _modules(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield frame.f_globals.get("__name__", "")
        frame = frame.f_back
