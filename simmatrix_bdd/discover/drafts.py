"""A contract that is not in a file yet: its data, what `check` says of it, and whether the fleet passes it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..checks.promises import check_promise_sql
from ..contract import BackendName, Contract
from ..contract.reader import read_document
from ..errors import CannotTell, FleetFailure
from ..fleet.simfleet import SimFleet
from ..load import check_contract
from .observe.survey import logged_tracebacks


def data_in(text: str) -> Any:
    with tempfile.TemporaryDirectory(prefix="simmatrix-discover-") as folder:
        draft = Path(folder, "the draft")
        draft.write_text(text, encoding="utf-8")
        return read_document(draft).data


def checked(file: Path, text: str, notes: list[str], changed: dict[str, Any] | None = None) -> Contract:
    contract, problems = check_contract(file, data_in(text) | (changed or {}))
    if contract is None or problems:
        lines = [problem.describe(Path("the draft")) for problem in problems] + [f"note: {note}" for note in notes]
        raise CannotTell("\n".join(["What was seen makes no valid contract, so none is proposed:", *lines]))
    check_promise_sql(contract)
    return contract


def troubles_of(contract: Contract, backend: BackendName) -> Iterator[str]:
    for name in ("", *contract.opening_signals):
        try:
            with SimFleet(contract, backend=backend) as fleet:
                fleet.signal(name)
                fleet.verify()
                yield from logged_tracebacks(fleet.deployment.outputs())
        except (FleetFailure, CannotTell) as error:
            yield f"After the signal {name}: {error}" if name else str(error)
