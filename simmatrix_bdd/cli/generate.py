import os
from typing import Annotated

import typer

from ..load import load_contract
from .options import ContractOption


def generate(
    file: ContractOption = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if the features are stale.")] = False,
) -> None:
    """Write the features."""
    from ..checks.promises import check_promise_sql
    from ..checks.validators.loading import contract_validators
    from ..features.files import pending_changes
    from ..features.gaps import gaps

    contract = load_contract(file)
    contract_validators(contract)
    check_promise_sql(contract)
    changes = pending_changes(contract)
    stale = changes.stale
    if check and stale:
        for path in stale:
            print("stale:", os.path.relpath(path))
        print("Run `simmatrix generate`.")
        raise typer.Exit(1)
    if not check:
        changes.apply()
        for verb, paths in (("wrote", changes.write), ("removed", changes.remove)):
            for path in paths:
                print(verb, os.path.relpath(path))
        for path, spare in changes.set_aside.items():
            print(f"kept the earlier {os.path.relpath(path)} as {spare.name}, since it may have been edited")
        for path in changes.edited:
            print(f"kept {os.path.relpath(path)}: it is no longer generated, but it was edited, so it is yours")
        for gap in gaps(contract):
            print(f"note: {gap}")
    if not stale:
        print("The features are up to date.")
    hooks = contract.features_folder / "environment.py"
    if b"simmatrix" not in hooks.read_bytes():
        print(f"{os.path.relpath(hooks)} was left alone. It has to call the hooks of simmatrix_bdd.environment.")
