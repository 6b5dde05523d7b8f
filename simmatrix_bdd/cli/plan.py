import json
from typing import Annotated

import typer

from ..contract import BACKENDS, load_contract
from ..matrix.frontier import frontier_probes
from ..matrix.rows import Rows
from .options import ContractOption


def plan(
    file: ContractOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Show the fleet's graph, and count its rows and cases."""
    contract = load_contract(file)
    rows, cases = Rows(contract), len(frontier_probes(contract))
    backends = [backend for backend in BACKENDS if not contract.obstacle(backend)]
    if as_json:
        counts = {"rows": {"matrix": rows.total, "by_down": rows.by_down}, "cases": {"ci": cases}}
        print(json.dumps({"version": 1, "fleet": contract.fleet, **counts, "backends": backends}, indent=2))
        return
    for handler in contract.handlers:
        print(f"{', '.join(handler.consumes)} -> {handler.agent} -> {', '.join(handler.produces) or '(sink)'}")
    print(
        f"\n{rows.total:,} rows in the matrix, {cases} cases on the frontier. Backends: {', '.join(backends) or 'none'}"
    )
