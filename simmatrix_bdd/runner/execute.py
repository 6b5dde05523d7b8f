"""A run from start to end: its folder, its results as they come, the repeats, and the verdict on the whole."""

import json
import os
import platform
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from typing import Any

from ..backends.real.warm.starts import is_switched_on
from ..contract import Contract
from ..errors import CannotTell
from ..features.files import has_generated_features, pending_changes
from ..report.findings import Findings
from ..report.fleet import describe_fleet
from ..report.results import JUNIT, MANIFEST, PAGE, REPEATS, RESULTS, Folder, RunManifest, Since, as_line, went_wrong
from .cold_repeats import rule_out_warm_starts
from .conclusion import conclude, pending_complaints
from .order import LastRun, in_order
from .plan import Plan, Positions
from .progress import Meter
from .real_replays import replay_on_real_brokers
from .settings import Jobs
from .workers.pool import WorkerPool
from .workers.warm_folder import WarmFolder

_MOST_EVIDENCE = 200


def execute(
    plan: Plan,
    folder: Folder,
    jobs: Jobs,
    *,
    resume: bool = False,
    allure: bool = False,
    only: Positions | None = None,
    warnings: Iterable[str] = (),
    last: LastRun | None = None,
    since: Since | None = None,
) -> int:
    """Run the plan, or `only` some of its positions, and return the exit code."""
    is_switched_on()  # a wrong value is said once, and not by every case
    with folder.claimed(), signals_as_interrupts(), closing(WarmFolder()) as warm:
        asked = plan.asked | {"--failed": only is not None}
        manifest = RunManifest("simmatrix", 1, describe_fleet(plan.contract), asked, plan.settings.shard)
        manifest.warnings = [*_staleness(plan.contract), *warnings]
        manifest.versions = {"Python": platform.python_version(), "simmatrix-bdd": version("simmatrix-bdd")}
        last = last or LastRun(folder)
        manifest.suspects, manifest.since = last.suspects, since
        plan = plan.but(first_points=last.points)
        if resume and os.path.lexists(folder.path / MANIFEST):
            earlier = _reopen(folder, manifest)
            manifest.seconds = earlier.seconds
            if earlier.since and (not since or since.folder == earlier.since.folder):  # that may be this very folder
                manifest.since = earlier.since
            manifest.add_versions(earlier.versions)
            folder.save(manifest)
        else:
            folder.start(manifest)
        done = Positions(result["position"] for result in folder.results())
        size = plan.size if only is None else len(only)
        positions = (p for p in (in_order(plan, last) if only is None else only) if p not in done)
        earlier_ones = f", {len(done):,} already done" if done else ""
        print(f"{plan.contract.fleet}: {size:,} to run{earlier_ones}", flush=True)
        pool, began = WorkerPool(plan.but(out=str(folder.path.absolute())), jobs, warm), time.monotonic()
        with _noting_the_end(manifest), Meter(size, len(done), is_live=not plan.settings.has_terminal) as meter:
            has_stopped = _record(pool, positions, folder, RESULTS, meter, stop=plan.settings.stop)
            rule_out_warm_starts(plan, folder, jobs, warm)
            manifest.finished, manifest.stopped = not has_stopped, has_stopped
        if manifest.stopped:
            manifest.warnings.append("--stop ended the run at its first failure. The next run begins with that one.")
        manifest.seconds += time.monotonic() - began
        manifest.add_versions(pool.versions)
        if pool.undecided and not manifest.finished:
            manifest.warnings.append(f"{pool.undecided:,} went red on a starved machine and had yet to run again.")
        manifest.problems += list({problem.partition("\n")[0]: problem for problem in pool.problems}.values())
        if manifest.finished and manifest.shard[1] == 1:
            manifest.complaints = pending_complaints(folder, plan.contract.file)
        folder.save(manifest)
        findings = Findings(folder)
        is_looked_into = plan.settings.cases or plan.settings.pdb
        if manifest.finished and not is_looked_into and (doubted := findings.worth_repeating()):
            print(f"Running {len(doubted)} of the failures again, to see whether they repeat.", flush=True)
            with _noting_the_end(findings.manifest):
                _record(WorkerPool(plan, jobs, warm), doubted, folder, REPEATS, None)
                findings.read_repeats()
                replay_on_real_brokers(plan, findings, warm)
            findings.read_repeats()
        return conclude(findings, allure=allure)


def same_run(one: RunManifest, other: RunManifest, refusal: str) -> None:
    different = [key for key in one.asked if one.asked[key] != other.asked.get(key)]
    # Other options select other features, so those are named only when nothing else differs.
    if options := [key for key in different if key.startswith("--")]:
        said = " and ".join(
            f"{key} ({json.dumps(other.asked.get(key))}, not {json.dumps(one.asked[key])})" for key in options
        )
        raise CannotTell(f"{refusal}: it was run with other {said}")
    if different:
        raise CannotTell(f"{refusal}: it was run with other {' and '.join(different)}")


def rerun_failed(plan: Plan, folder: Folder, into: Folder, jobs: Jobs, **options: Any) -> int:
    earlier = folder.manifest()
    same_run(RunManifest("simmatrix", 1, {}, plan.asked), earlier, f"cannot rerun the failures of {folder.path}")
    if not (positions := Positions(result["position"] for result in folder.results() if went_wrong(result))):
        raise CannotTell(f"nothing failed in {folder.path}, so there is nothing to rerun")
    unfinished = [] if earlier.finished else [f"the run in {folder.path} did not finish; --resume runs the rest."]
    last = LastRun(folder)
    return execute(plan, into, jobs, only=positions, warnings=unfinished, last=last, **options)


def _staleness(contract: Contract) -> Iterator[str]:
    """No error, because editing a cell is how one sees that a row can fail."""
    with suppress(CannotTell):  # what keeps `generate` from working is for that command to say
        if has_generated_features(contract) and ((changes := pending_changes(contract)).write or changes.remove):
            yield "the generated features differ from what the contract gives now. Run `simmatrix generate`."


def _reopen(folder: Folder, manifest: RunManifest) -> RunManifest:
    earlier = folder.manifest()
    same_run(manifest, earlier, f"cannot resume {folder.path}")
    if earlier.shard != manifest.shard:
        raise CannotTell(f"cannot resume {folder.path}: it was run with --shard {earlier.shard[0]}/{earlier.shard[1]}")
    if earlier.finished and (folder.path / PAGE).exists():  # its verdict would pass for one on today's agents
        raise CannotTell(f"the run in {folder.path} has finished, so nothing is left to resume. Leave out --resume")
    if earlier.finished:
        manifest.problems = earlier.problems
    with folder.writing(RESULTS):
        os.truncate(folder.path / RESULTS, sum(map(len, folder.lines())))
    folder.remove(REPEATS, JUNIT, PAGE)
    folder.remove_allure()
    return earlier


def _record(
    pool: WorkerPool, positions: Iterable[int], folder: Folder, name: str, meter: Meter | None, *, stop: bool = False
) -> bool:
    """Returns whether it has stopped at a failure."""
    kept = 0
    with closing(pool.run(positions)) as ended:
        for results in ended:
            for result in results:
                kept += "evidence" in result
                if kept > _MOST_EVIDENCE:
                    result.pop("evidence", None)
            folder.append(name, [b"".join(map(as_line, results))])
            if meter:
                meter.advance(results)
            if stop and any(map(went_wrong, results)):
                return True
    return False


@contextmanager
def _noting_the_end(manifest: RunManifest) -> Iterator[None]:
    """What has run is reported, however the rest ends."""
    try:
        with suppress(KeyboardInterrupt):
            yield
    except Folder.Unwritable:
        raise
    except CannotTell as error:
        manifest.problems.append(str(error))


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]  # nohup holds
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
