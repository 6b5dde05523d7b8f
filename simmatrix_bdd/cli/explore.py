import os
import secrets
from pathlib import Path
from typing import Annotated

import typer

from ..contract.keys.values import seconds
from ..errors import CannotTell, refuse_windows
from ..load import load_contract
from .options import AllureOption, ContractOption
from .run import DEFAULT_OUT

_OUT = DEFAULT_OUT / "explore"


def explore(
    file: ContractOption = None,
    length: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Such as 2m. Default: 1m.")] = None,
    runs: Annotated[int | None, typer.Option(metavar="N", min=1, help="End after so many drawn scenarios.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Default: a new one each time.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help="Worker processes.")] = None,
    backend: Annotated[str | None, typer.Option(metavar="B", help="in-process, process or docker.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = _OUT,
    allure: AllureOption = False,
) -> None:
    """Draw signals, values, waits and troubles, and write what fails to features/found/."""
    refuse_windows("`simmatrix explore`")
    from ..checks.promises import check_promise_sql
    from ..deployment.backend_pool import backend_named, require_runnable
    from ..explore.drawn.values import check_schemas
    from ..report.allure import require_allure
    from ..report.results import Folder
    from ..runner.exploration import execute
    from ..runner.exploration.task import Task

    if allure:
        require_allure()
    limit = _read_length(length or "1m") if length or not runs else None
    contract = load_contract(file)
    check_promise_sql(contract)
    check_schemas(contract)
    chosen = backend_named(backend or contract.backend)
    require_runnable(contract, chosen)
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    task = Task(os.path.relpath(contract.file), file is not None, chosen, seed, runs, limit, out.absolute())
    # With --runs, the same command has to draw the same on any machine.
    workers = jobs or (1 if runs or chosen != "in-process" else min(os.cpu_count() or 1, 8))
    raise typer.Exit(execute.explore(contract, task, workers, Folder(out), allure=allure))


def _read_length(text: str) -> float:
    try:
        if length := seconds(text):
            return length
    except ValueError:
        pass
    raise CannotTell(f'--for is "{text}"; wanted a time above zero with its unit, such as 30s or 2m')
