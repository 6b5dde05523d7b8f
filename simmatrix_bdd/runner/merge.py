"""The folders of a run's shards, made into one."""

from collections import Counter
from dataclasses import replace
from os.path import realpath
from pathlib import Path

from ..contract import ContractError
from ..errors import CannotTell
from ..plurals import first_few
from ..report.explored import Explored
from ..report.findings import Findings
from ..report.kept import CASES, copy_cases
from ..report.results import REPEATS, RESULTS, Folder, RunManifest
from .conclusion import conclude, pending_complaints
from .execute import same_run
from .exploration.execute import save_results
from .exploration.finding import distinct


def merge_shards(shards: list[Folder], out: Folder, contract_file: Path | None, *, allure: bool) -> int:
    """A missing or unfinished shard leaves the whole without a verdict. Returns the exit code."""
    manifests = [shard.manifest() for shard in shards]
    first, count = manifests[0], manifests[0].shard[1]
    for shard, manifest in zip(shards, manifests, strict=True):
        if realpath(shard.path) == realpath(out.path):
            raise CannotTell(f"{out.path} is one of the shards; choose another --out")
        same_run(first, manifest, f"{shard.path} is not of the same run as {shards[0].path}")
        if manifest.shard[1] != count:
            raise CannotTell(f"{shard.path} is one of {manifest.shard[1]} shards, but {shards[0].path} of {count}")
    if first.explored:
        return _merge_explorations(shards, manifests, out, allure=allure)
    given = Counter(manifest.shard[0] for manifest in manifests)
    if twice := [number for number, times in given.items() if times > 1]:
        raise CannotTell(f"shard {twice[0]}/{count} is given twice")
    problems = [f"Shard {m.shard[0]}/{count}: {problem}" for m in manifests for problem in m.problems]
    problems += [f"Shard {m.shard[0]}/{count} did not finish." for m in manifests if not m.finished]
    if missing := [f"{number}/{count}" for number in range(1, count + 1) if number not in given]:
        problems.append(f"Missing shards: {first_few(missing, 20)}.")
    merged = replace(first, shard=(1, 1), finished=False, problems=problems, complaints=[], merged=True)
    merged.seconds, merged.stopped = max(manifest.seconds for manifest in manifests), False
    for manifest in manifests:
        merged.add_versions(manifest.versions)
    with out.claimed():
        out.start(merged)
        for name in (RESULTS, REPEATS):
            for shard in shards:
                out.append(name, shard.lines(name))
        _copy_cases(shards, out)
        merged.finished = not missing and all(manifest.finished for manifest in manifests)
        try:
            merged.complaints = pending_complaints(out, contract_file) if merged.finished else []
        except (CannotTell, ContractError) as error:
            merged.problems.append(f"Pending entries are judged by the contract; name it with --contract.\n{error}")
        out.save(merged)
        return conclude(Findings(out), allure=allure)


def _copy_cases(shards: list[Folder], out: Folder) -> None:
    with out.writing(CASES):
        for shard in shards:
            copy_cases(shard.path, out.path)


def _merge_explorations(shards: list[Folder], manifests: list[RunManifest], out: Folder, *, allure: bool) -> int:
    """They differ by their seeds. A defect that several have found counts once."""
    explored, problems = Explored(), [problem for manifest in manifests for problem in manifest.problems]
    merged = replace(manifests[0], explored=explored, problems=list(dict.fromkeys(problems)), merged=True)
    for manifest in manifests:
        explored.add(manifest.explored or Explored())
        merged.add_versions(manifest.versions)
    if twice := [seed for seed, times in Counter(explored.seeds).items() if times > 1]:
        raise CannotTell(f"the seed {twice[0]} is given twice, and both have drawn the same")
    merged.finished = all(manifest.finished for manifest in manifests)
    merged.seconds = max(manifest.seconds for manifest in manifests)
    results = [result for shard in shards for result in shard.results()]
    found = distinct(result for result in results if "symptoms" in result)
    with out.claimed():
        out.start(merged)
        _copy_cases(shards, out)
        save_results(out, merged, [*found, *(result for result in results if "symptoms" not in result)])
        return conclude(Findings(out), allure=allure)
