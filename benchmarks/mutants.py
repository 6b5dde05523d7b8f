"""Which tier of scenarios catches which defect. Exits 1 if one slips through, or @ci falls short of @matrix."""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from defects import DEFECTS, Edit

from simmatrix_bdd import load_contract
from simmatrix_bdd.generate.files import pending_changes

ROOT = Path(__file__).parent.parent
TIERS = {
    "healthy": ["--tags=@healthy and @ci", "features/agent_failure.feature"],
    "@ci": ["--tags=@ci", "--exclude=matrix/|backends/"],
    "@matrix": ["features/matrix"],
    "@chaos": ["features/chaos.feature"],
}


def caught(edits: list[Edit]) -> dict[str, bool]:
    """Only generated scenarios take part."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "examples/aviary", folder / "examples/aviary")
        shutil.copy(ROOT / "simmatrix.yaml", folder)
        for file, old, new in edits:
            text = (folder / file).read_text()
            if old not in text:
                sys.exit(f"{file} no longer has {old!r}")
            (folder / file).write_text(text.replace(old, new, 1))
            if file.endswith(".py"):
                compile((folder / file).read_text(), file, "exec")
        pending_changes(load_contract(folder / "simmatrix.yaml")).apply()
        found = {}
        for tier, arguments in TIERS.items():
            command = [sys.executable, "-m", "behave", "--stop", "--format=plain", "--no-skipped", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            found[tier] = "rerun: behave" in done.stdout
            if found[tier] != bool(done.returncode):
                sys.exit(f"behave failed for another reason than the fleet:\n{done.stdout[-2000:]}{done.stderr}")
        return found


def main() -> int:
    if any(caught([]).values()):
        sys.exit("the fleet fails without any defect")
    print("| Defect |", " | ".join(TIERS), "|\n|---" + "|---" * len(TIERS) + "|")
    results = []
    with ThreadPoolExecutor(2) as pool:
        for name, found in zip(DEFECTS, pool.map(caught, DEFECTS.values()), strict=True):
            results.append(found)
            print(f"| {name} |", " | ".join("caught" if hit else "-" for hit in found.values()), "|", flush=True)
    print(f"| **of {len(results)}** |", " | ".join(str(sum(found[tier] for found in results)) for tier in TIERS), "|")
    missed = sum(not any(found.values()) for found in results)
    share = sum(found["@ci"] and found["@matrix"] for found in results) / sum(found["@matrix"] for found in results)
    print(f"\n{missed} slipped through. @ci catches {share:.0%} of what @matrix does.")
    return int(missed > 0 or share < 0.9)


if __name__ == "__main__":
    sys.exit(main())
