"""The cost of a row of the reference matrix: against empty steps, the first release, and a row with every validator.

Each variant is a real behave run. Its CPU time is taken from before_all to after_all, so start-up is left out.
The variants alternate, and the best round of each counts.
"""

import compileall
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from simmatrix_bdd import load_contract
from simmatrix_bdd.checks.validators.loading import built_in
from simmatrix_bdd.features.files import pending_changes

ROOT = Path(__file__).parent.parent
ROUNDS = int(os.environ.get("ROUNDS", "3"))
RELEASE = "86e5b7b"
EMPTY_STEPS = """
from behave import step

@step("{anything}")
def nothing(context, anything):
    pass
"""
TIMING = """
import json, resource, time
inner, memory = dict(globals()), []

def before_all(context):
    inner.get("before_all", id)(context)
    context.began = time.process_time()

def after_scenario(context, scenario):
    inner.get("after_scenario", lambda *_: None)(context, scenario)
    memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

def after_all(context):
    cost = (time.process_time() - context.began) / len(memory) * 1000
    print("RESULT", json.dumps([cost, len(memory), memory[len(memory) // 5], memory[-1]]))

after_all.capture = after_scenario.capture = False
"""


def project(folder: Path, extra: str = "", *, empty: bool = False) -> Path:
    shutil.copytree(ROOT / "examples/aviary", folder / "examples/aviary")
    (folder / "simmatrix.yaml").write_text((ROOT / "simmatrix.yaml").read_text() + extra)
    pending_changes(load_contract(folder / "simmatrix.yaml")).apply()
    hooks = folder / "features/environment.py"
    hooks.write_text(("" if empty else hooks.read_text()) + TIMING)
    if empty:
        (folder / "features/steps/simmatrix_steps.py").write_text(EMPTY_STEPS)
    return folder


def released(folder: Path) -> Path:
    """That commit's whole repository, whose own package behave then finds first."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12 has none
        files.extractall(folder)
    for root in (folder, ROOT):  # as when they are installed
        compileall.compile_dir(root / "simmatrix_bdd", quiet=1)
    hooks = folder / "features/environment.py"
    hooks.write_text(hooks.read_text() + TIMING)
    return folder


def measure(folder: Path) -> list[float]:
    command = [sys.executable, "-m", "behave", "--format=progress", "features/matrix"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return json.loads(output.partition("RESULT")[2].splitlines()[0])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        variants = {
            "empty steps": project(Path(name, "empty"), empty=True),
            RELEASE: released(Path(name, "release")),
            "in-process": project(Path(name, "plain")),
            "with validators": project(Path(name, "ridden"), f"validators: {list(built_in())}\n"),
        }
        rounds = [{variant: measure(folder) for variant, folder in variants.items()} for _ in range(ROUNDS)]
    best = {variant: min(measured[variant] for measured in rounds) for variant in variants}
    for variant, (cost, rows, early, late) in best.items():
        print(f"{variant:16} {cost:6.2f} ms a row over {rows} rows; {early:.0f} MB early on, {late:.0f} MB at the end")
    print(f"a row costs {best['in-process'][0] / best['empty steps'][0]:.1f} times a row of empty steps (target: 6)")
    print(f"a row costs {best['in-process'][0] / best[RELEASE][0]:.2f} times what it did at {RELEASE} (target: 1.25)")
    print(f"the validators add {best['with validators'][0] / best['in-process'][0] - 1:.0%} (target: 20%)")


if __name__ == "__main__":
    main()
