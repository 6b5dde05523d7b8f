import json
from typing import Annotated

import typer

from ..contract import BACKENDS, Contract
from ..features.gaps.branches import branch_gaps
from ..load import load_contract
from ..plurals import counted
from ..predict.frontier import frontier_probes
from ..predict.rows import Rows
from ..report import fleet_drawing
from .options import ContractOption


def plan(
    file: ContractOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print only the graph, as a Mermaid flowchart.")] = False,
) -> None:
    """Show the fleet's graph, and count its rows, cases and claims."""
    if as_json and mermaid:
        raise typer.BadParameter("give --json or --mermaid, not both")
    contract = load_contract(file)
    if mermaid:
        print(*fleet_drawing.mermaid(contract), sep="\n")
        return
    total, by_down, cases = _sizes(contract)
    claims = sum(len(contract.claims_of(name)) for name in contract.agents)
    backends = [backend for backend in BACKENDS if not contract.obstacle(backend)]
    if as_json:
        counts = {"rows": {"matrix": total, "by_down": by_down}, "cases": {"ci": cases}, "claims": claims}
        print(json.dumps({"version": 1, "fleet": contract.fleet, **counts, "backends": backends}, indent=2))
        return
    if contract.has_flow:
        print(*fleet_drawing.tree(contract), sep="\n")
        print(f"\n{total:,} rows in the matrix, {cases} cases on the frontier.")
    else:
        print("The contract has no flow, and so no matrix. `simmatrix discover` writes the flow.")
        print(f"{counted(cases, 'scenario')} in healthy.feature.")
    if claims:
        print(f"{counted(claims, 'claim row')} in survives.feature, each tried at all of its points.")
    if total > contract.matrix.max_rows:
        print(f"That is above matrix.max_rows ({contract.matrix.max_rows:,}), so the features hold a covering sample.")
    for gap in branch_gaps(contract):
        print(f"note: {gap}")
    for backend in BACKENDS:
        print(f"{backend}: {contract.obstacle(backend) or 'can run it'}")


def _sizes(contract: Contract) -> tuple[int, dict[int, int], int]:
    """The rows of the matrix, the same by how many agents are down, and the cases for CI."""
    if not contract.has_flow:
        return 0, {}, 1 + len(contract.opening_signals)
    rows = Rows(contract)
    return rows.total, rows.by_down, len(frontier_probes(contract))
