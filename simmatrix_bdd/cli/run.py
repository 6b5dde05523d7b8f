import os
from pathlib import Path
from typing import Annotated

import typer

from ..errors import CannotTell, refuse_windows
from ..gc_tuning import freeze_imports
from ..load import load_contract
from .options import AllureOption, ContractOption

DEFAULT_OUT = Path("simmatrix-results")
_RERUN = "rerun"


def run(
    file: ContractOption = None,
    tags: Annotated[list[str] | None, typer.Option("--tags", "-t", metavar="E", help="A tag expression.")] = None,
    backend: Annotated[str | None, typer.Option(metavar="B", help="in-process, process or docker.")] = None,
    jobs: Annotated[str, typer.Option("--jobs", "-j", metavar="N", help="Worker processes, or auto.")] = "1",
    full: Annotated[bool, typer.Option("--full", help="Stream every row of the matrix, past max_rows.")] = False,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run the Ith of N parts, from 1.")] = "1/1",
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the simulator, chaos and Python's hashes.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=f"Default: {DEFAULT_OUT}.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="Rerun what did not pass in --out, into DIR/rerun.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="End at the first failure or error.")] = False,
    case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Run only this case. Six characters do.")] = None,
    since: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Mark what is new, known or mended against that run.")
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the stores of each failed case.")] = False,
    pdb: Annotated[bool, typer.Option("--pdb", help="Replay each failure, and stop in pdb at its trouble.")] = False,
    define: Annotated[list[str] | None, typer.Option("-D", metavar="KEY=VALUE", help="User data for behave.")] = None,
    allure: AllureOption = False,
) -> None:
    """Run the features in parallel, and report causes."""
    refuse_windows("`simmatrix run`")
    from ..deployment.backend_pool import backend_named
    from ..report.allure import require_allure
    from ..report.results import Folder
    from ..report.since import read_since
    from ..runner.execute import execute, rerun_failed
    from ..runner.order import LastRun
    from ..runner.plan import Plan
    from ..runner.settings import Settings, read_jobs, read_shard

    freeze_imports()
    if allure:
        require_allure()
    contract = load_contract(file)
    for key in (text.partition("=")[0] for text in define or ()):
        if key in ("backend", "seed", "contract", "pdb"):
            raise CannotTell(f"-D {key}: say --{key} instead")
    if pdb and (backend or contract.backend) != "in-process":
        raise CannotTell("--pdb needs the in-process backend: add --backend in-process")
    workers, last = 1 if pdb else read_jobs(jobs), LastRun(Folder(out or DEFAULT_OUT)) if case else None
    settings = Settings(
        contract=os.path.relpath(contract.file),
        contract_named=file is not None,
        tags=tuple(tags or ()),
        backend=backend_named(backend) if backend else None,
        seed=seed,
        defines=tuple(define or ()),
        full=full,
        shard=read_shard(shard),
        cases=tuple(case or ()),
        first_points=last.points if last else "",
        stop=stop,
        keep=keep,
        pdb=pdb,
        has_terminal=workers == 1 and bool(case or failed or pdb),
    )
    plan, earlier = Plan(contract, settings), read_since(Folder(since), contract.fleet) if since else None
    # A look at one case must not replace the results that named it.
    folder = Folder(out or (DEFAULT_OUT / _RERUN if case else DEFAULT_OUT))
    if failed:
        into = Folder(folder.path / _RERUN)
        raise typer.Exit(rerun_failed(plan, folder, into, workers, resume=resume, allure=allure, since=earlier))
    raise typer.Exit(execute(plan, folder, workers, resume=resume, allure=allure, last=last, since=earlier))
