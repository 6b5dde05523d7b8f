import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import CannotTell, refuse_windows
from ..load import find_contract
from ..masking import mask
from .options import ContractOption


def discover(
    file: ContractOption = None,
    backend: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the contract's.")] = None,
    watch: Annotated[
        float | None,
        typer.Option(min=0.1, metavar="SECONDS", help="How much silence ends a run. Default: 3; in-process, 60."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file to write. Default: print it.")] = None,
    no_claims: Annotated[bool, typer.Option("--no-claims", help="Do not try what each agent survives.")] = False,
    update: Annotated[bool, typer.Option("--update", help="Change what is no longer true of the code.")] = False,
) -> None:
    """Start the agents of a skeleton contract, watch them, and print the completed contract."""
    refuse_windows("`simmatrix discover`")
    from ..backends.cleanup import interrupt_on_termination
    from ..discover.discovery import discover_contract
    from ..discover.update.run import update_contract

    interrupt_on_termination()
    if out and os.path.lexists(out):
        raise CannotTell(f"{out} is already there, and discover overwrites nothing. Name a new file")
    skeleton = file or find_contract(Path.cwd())
    if update:
        text, notes, trouble, changes = update_contract(skeleton, backend, watch, printed=not out)
    else:
        found = discover_contract(skeleton, backend, watch, printed=not out, claims=not no_claims, progress=_tell)
        (text, notes, trouble), changes = found, []
    if out:
        _write_new(out, text)
    else:
        print(text, end="", flush=True)
    for change in changes:
        _tell(f"changed: {change}")
    for note in notes:
        _tell(f"note: {note}")
    if trouble:
        raise CannotTell(f"The fleet or the completed contract needs your hand:\n{trouble}")
    if not update:
        _tell("The healthy fleet passes the completed contract. Review the lines marked `guess`.")
    elif changes:
        _tell("The healthy fleet passes the updated contract. See that each change is meant, and is no defect.")
    else:
        _tell("There is nothing to change: the healthy fleet passes the contract as it is.")


def _tell(line: str) -> None:
    print(mask(line), file=sys.stderr, flush=True)


def _write_new(file: Path, text: str) -> None:
    """Leaves no part of a contract behind, which could pass for a whole one."""
    try:
        stream = file.open("x", encoding="utf-8", newline="")
        try:
            with stream:
                stream.write(text)
        except BaseException:
            file.unlink()
            raise
    except OSError as error:
        raise CannotTell(f"cannot write {file}: {error.strerror}") from None
