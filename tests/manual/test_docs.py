import re
import sys

import pytest

from simmatrix_bdd.contract.keys import agent, fleet
from simmatrix_bdd.contract.keys.section import Section
from tests.support.projects import ROOT, Project

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def test_the_step_reference_is_up_to_date():
    assert Project(ROOT).run(sys.executable, "scripts/step_reference.py").out == (ROOT / "docs/steps.md").read_text()


def test_every_key_of_the_contract_is_documented():
    kinds = [*vars(fleet).values(), *vars(agent).values()]
    sections = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)]
    keys = {field.alias or name for section in sections for name, field in section.model_fields.items()}
    prose = re.sub(r"```.*?```", "", (ROOT / "docs/contract.md").read_text(), flags=re.DOTALL)
    assert keys - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", prose)))) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(name, anchor) for name, anchor in links if anchor not in anchors(page.parent / (name or page))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_files_and_folders_that_a_page_names_exist(page):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?|\w+\.py)`", (ROOT / page).read_text())
    paths = [
        f"/{path.relative_to(ROOT)}/" for folder in ("simmatrix_bdd", "tests") for path in (ROOT / folder).rglob("*")
    ]
    missing = [name for name in named if not any(path.endswith(f"/{name.rstrip('/')}/") for path in paths)]
    assert set(missing) <= {"simmatrix_bdd/", "tests/", "benchmarks/", "simmatrix_bdd/faults/chaos/emptied.py"}
