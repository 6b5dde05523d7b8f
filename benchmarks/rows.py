"""The cost of a row of the reference matrix: against empty steps, the first release, and a row with every validator.

Each variant is a real behave run. Its CPU time is taken from before_all to after_all, so start-up is left out.
"""

import shutil
import tempfile
from pathlib import Path
from statistics import median

from earlier import FIRST_RELEASE, ROOT, check_out, in_turns, ratio
from metered import behave, meter

from simmatrix_bdd import load_contract
from simmatrix_bdd.checks.validators.loading import built_in
from simmatrix_bdd.features.files import pending_changes

EMPTY_STEPS = """
from behave import step

@step("{anything}")
def nothing(context, anything):
    pass
"""


def project(folder: Path, extra: str = "", *, empty: bool = False) -> Path:
    shutil.copytree(ROOT / "examples/aviary", folder / "examples/aviary")
    (folder / "simmatrix.yaml").write_text((ROOT / "simmatrix.yaml").read_text() + extra)
    pending_changes(load_contract(folder / "simmatrix.yaml")).apply()
    if empty:
        (folder / "features/environment.py").write_text("")
        (folder / "features/steps/simmatrix_steps.py").write_text(EMPTY_STEPS)
    return meter(folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        variants = {
            "empty steps": project(Path(name, "empty"), empty=True),
            FIRST_RELEASE: meter(check_out(FIRST_RELEASE, Path(name, "release"))),
            "now": project(Path(name, "plain")),
            "with validators": project(Path(name, "ridden"), f"validators: {list(built_in())}\n"),
        }
        runs = in_turns(variants, lambda folder: behave(folder, "features/matrix"))
        sampled = behave(variants["now"], "features/matrix", "-Dsample")
    costs = {variant: [1000 * run.cpu / len(run.verdicts) for run in each] for variant, each in runs.items()}
    for variant, (first, *_) in runs.items():
        rows, memory = len(first.verdicts), first.megabytes
        growth = f"{memory[rows // 5]:.0f} MB early on, {memory[-1]:.0f} MB at the end"
        print(f"{variant:16} {median(costs[variant]):6.2f} ms a row over {rows} rows; {growth}")
    print(f"a row costs {ratio(costs['now'], costs[FIRST_RELEASE])} times what it did at {FIRST_RELEASE} (target: 1)")
    whole = ([run.seconds for run in runs[variant]] for variant in ("now", FIRST_RELEASE))
    print(f"the whole command takes {ratio(*whole)} times as long")
    print(f"a row costs {ratio(costs['now'], costs['empty steps'])} times a row of empty steps (target: 6)")
    print(f"with the validators it costs {ratio(costs['with validators'], costs['now'])} times as much (target: 1.2)")
    print(sampled.shares())


if __name__ == "__main__":
    main()
