"""The fault that CONTRIBUTING.md shows is one file, and every backend gets it."""

import re
import shutil

import pytest

from tests.fleets.tollroads import scenario, tollroad
from tests.support.projects import ROOT
from tests.support.rig import ALL


@pytest.mark.parametrize("backend", ALL)
def test_a_new_file_is_a_new_fault(tmp_path, backend):
    copy = shutil.copytree(ROOT / "simmatrix_bdd", tmp_path / "copy/simmatrix_bdd")
    code = re.search(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    (copy / "faults/chaos/emptied.py").write_text(code)
    project = tollroad(tmp_path / "fleet", backend=backend)
    project.edit("simmatrix.yaml", "matrix:", "faults: [emptied]\nmatrix:")
    emptied = [
        "When messages from gate are emptied",
        "And one signal is sent",
        "Then the stored records are exactly none",
    ]
    project.feature(scenario(*emptied, "Then the fleet recovers"))
    done = project.behave(env={"PYTHONPATH": str(copy.parent)})
    assert done.code == 0, done.out
    assert "emptied" in project.simmatrix("check").out
