"""Which scenarios catch which defect, for both catalogues. Arguments choose defects by catalogue, fleet, kind or name.

Exits 1 at a false alarm, if any defect slips through, or if @ci catches less than 90% of what @matrix does.
The examples run in-process, unless BACKEND names another. With FLOW=none, their contracts have no flow.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import defects
import value_defects
from scoring import first_catch, generate, passed_by_the_correct
from value_defects import Defect, Edit

from simmatrix_bdd import load_contract

ROOT = Path(__file__).parent.parent
TIERS = {
    "healthy": ["--tags=@healthy and @ci", "features/agent_failure.feature"],
    "@ci": ["--tags=@ci", "--exclude=matrix/|backends/"],
    "@matrix": ["features/matrix"],
    "@chaos": ["features/chaos.feature"],
}
AS_PROCESSES = [*TIERS["healthy"], "-Dbackend=process"]
"""For a defect that no tier catches: in-process gives no verdict on what it refuses, and points to @process."""
FRONTIER = "@ci and not @survives"
CLAIMS = {
    "duplication": "@survives-duplicates",
    "order": "@survives-reordering",
    "concurrency": "@survives-concurrency",
    "restart": "@survives-restarts or @survives-outages",
    "crash": "@survives-crashes",
}
PARTS_OF_CI = [FRONTIER, *CLAIMS.values(), "@survives-errors"]
Sound = set[tuple[str, ...]]


@contextmanager
def reference_fleet(edits: Sequence[Edit]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "examples/aviary", folder / "examples/aviary")
        shutil.copy(ROOT / "simmatrix.yaml", folder)
        for file, old, new in edits:
            text = (folder / file).read_text()
            if old not in text:
                sys.exit(f"{file} no longer has {old!r}")
            (folder / file).write_text(text.replace(old, new, 1))
            if file.endswith(".py"):
                compile((folder / file).read_text(), file, "exec")
        generate(folder)
        yield folder


def sound_in_reference_fleet(edits: Sequence[Edit]) -> Sound:
    with reference_fleet(edits) as folder:
        return {identity for tier in TIERS.values() for identity in passed_by_the_correct(folder, tier)}


def tiers_that_catch(sound: Sound, name: str) -> dict[str, bool]:
    edits = defects.DEFECTS[name]
    if name in defects.MENDED:
        sound = sound_in_reference_fleet([*edits, *defects.MENDED[name]])
    with reference_fleet(edits) as folder:
        return {tier: bool(first_catch(folder, arguments, sound)) for tier, arguments in TIERS.items()}


def is_caught_as_processes(name: str) -> bool:
    with reference_fleet([]) as correct, reference_fleet(defects.DEFECTS[name]) as broken:
        return bool(first_catch(broken, AS_PROCESSES, passed_by_the_correct(correct, AS_PROCESSES)))


def score_flow_defects(names: list[str], pool: ThreadPoolExecutor) -> bool:
    sound = sound_in_reference_fleet([])
    print("| Defect |", " | ".join(TIERS), "|\n|---" + "|---" * len(TIERS) + "|")
    results = []
    for name, found in zip(names, pool.map(partial(tiers_that_catch, sound), names), strict=True):
        results.append(found)
        print(f"| {name} |", " | ".join("caught" if hit else "-" for hit in found.values()), "|", flush=True)
    print(f"| **of {len(results)}** |", " | ".join(str(sum(found[tier] for found in results)) for tier in TIERS), "|")
    missed = 0
    for name, found in zip(names, results, strict=True):
        if not any(found.values()):
            is_caught = is_caught_as_processes(name)
            missed += not is_caught
            print(f'\nAs processes, the healthy scenario {"catches" if is_caught else "misses"} "{name}".')
    in_matrix = [found["@ci"] for found in results if found["@matrix"]]
    print(f"\n{missed} slipped through. @ci catches {sum(in_matrix)} of the {len(in_matrix)} that @matrix does.\n")
    return not missed and sum(in_matrix) >= 0.9 * len(in_matrix)


@contextmanager
def example_fleet(fleet: str, edits: tuple[Edit, ...] = ()) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = value_defects.copy_fleet(fleet, Path(name), edits)
        if os.environ.get("FLOW") == "none":
            value_defects.remove_flow(folder / "simmatrix.yaml")
        generate(folder)
        yield folder


def selecting(tags: str) -> list[str]:
    return [f"--tags={tags}", "--exclude=matrix/|backends/", f"-Dbackend={os.environ.get('BACKEND', 'in-process')}"]


def sound_in_example(fleet: str, tags: str) -> Sound:
    with example_fleet(fleet) as folder:
        return passed_by_the_correct(folder, selecting(tags))


def scenario_that_catches(sound: dict[str, Sound], defect: Defect) -> str | None:
    """The claim that is meant for its kind goes first, on the agents that were edited. Then comes the rest of @ci."""
    selections = [selecting(tags) for tags in dict.fromkeys([CLAIMS.get(defect.kind, FRONTIER), *PARTS_OF_CI])]
    with example_fleet(defect.fleet, defect.edits) as folder:
        agents = load_contract(folder / "simmatrix.yaml").agents
        edited = {Path(file).stem for file, _, _ in defect.edits} & agents.keys()
        if edited and defect.kind in CLAIMS:
            selections.insert(0, [*selections[0], *(f"--name=^{agent} survives" for agent in sorted(edited))])
        for selection in selections:
            if catch := first_catch(folder, selection, sound[defect.fleet]):
                return catch.name
    return None


def score_value_defects(chosen: list[Defect], pool: ThreadPoolExecutor) -> bool:
    sound = {}
    for fleet in dict.fromkeys(defect.fleet for defect in chosen):
        sound[fleet] = set().union(*pool.map(partial(sound_in_example, fleet), PARTS_OF_CI))
    for fleet, passed in sound.items():
        print(f"{fleet} passes {sum('survives' in file for file, *_ in passed)} claims.\n")
    print("| Fleet | Kind | Defect | Caught by |\n|---|---|---|---|")
    caught = 0
    for defect, name in zip(chosen, pool.map(partial(scenario_that_catches, sound), chosen), strict=True):
        caught += name is not None
        print(f"| {defect.fleet} | {defect.kind} | {defect.name} | {name or '-'} |", flush=True)
    print(f"\n@ci catches {caught} of {len(chosen)}, with no false alarm.")
    return caught == len(chosen)


def main(wanted: set[str]) -> int:
    of_flow = [name for name in defects.DEFECTS if not wanted or wanted & {"flow", "aviary", name}]
    of_value = [d for d in value_defects.DEFECTS if not wanted or wanted & {"values", d.fleet, d.kind, d.name}]
    if not of_flow and not of_value:
        sys.exit(f"no catalogue, fleet, kind or defect is called {' or '.join(wanted)}")
    with ThreadPoolExecutor(2) as pool:
        is_flow_met = not of_flow or score_flow_defects(of_flow, pool)
        is_value_met = not of_value or score_value_defects(of_value, pool)
    return int(not (is_flow_met and is_value_met))


if __name__ == "__main__":
    sys.exit(main(set(sys.argv[1:])))
