import sys
from pathlib import Path

import pytest

from tests.support.documents import follow
from tests.support.projects import ROOT, Project
from tests.support.rig import need_backend

PROGRAMS = Path(sys.executable).parent


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("signals", "status=422", "status=200"), ("stubs", ", raise_for_status=True", "")],
    ids=["signals", "stubs"],
)
def test_the_example_of_a_page_passes_and_can_fail(tmp_path, name, old, new):
    need_backend("process")
    page = (ROOT / f"docs/{name}.md").read_text()
    assert follow(page, Project(tmp_path / "right"), PROGRAMS) == 2
    with pytest.raises(AssertionError, match=r"(?s)^behave.* 1 failed"):
        follow(page.replace(old, new), Project(tmp_path / "wrong"), PROGRAMS)
