"""The product as it was at an earlier commit, to be measured side by side with today's."""

import compileall
import os
import statistics
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
ROOT = Path(__file__).parent.parent
FIRST_RELEASE, RELEASE = "86e5b7b", "8fad2c1"
ROUNDS = int(os.environ.get("ROUNDS", "3"))


def check_out(commit: str, folder: Path, *paths: str) -> Path:
    """`python -m` looks in the working folder first, so a copy of the package there is the one that runs."""
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", commit, *paths], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    for root in (folder, ROOT):  # as when they are installed
        if (root / "simmatrix_bdd").exists():
            compileall.compile_dir(root / "simmatrix_bdd", quiet=1)
    return folder


def in_turns(variants: Mapping[str, Path], measure: Callable[[Path], T]) -> dict[str, list[T]]:
    """A machine's speed drifts, so they alternate."""
    rounds = [{name: measure(folder) for name, folder in variants.items()} for _ in range(ROUNDS)]
    return {name: [each[name] for each in rounds] for name in variants}


def ratio(dividends: list[float], divisors: list[float]) -> str:
    """The median of the rounds, with the least and the most."""
    ratios = [dividend / divisor for dividend, divisor in zip(dividends, divisors, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
