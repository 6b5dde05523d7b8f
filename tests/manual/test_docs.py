import json
import re
import shutil
import sys

import pytest

from tests.support.projects import ROOT, Project

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_is_what_the_code_gives_and_the_check_sees_a_stale_page(tmp_path):
    shutil.copytree(ROOT / "docs/reference", tmp_path / "docs/reference")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    project, check = Project(tmp_path), (sys.executable, "scripts/reference.py", "--check")
    assert project.run(*check).code == 0
    done = project.edit("docs/reference/commands.md", "--since", "--after").run(*check)
    assert (done.code, done.out.partition(":")[0]) == (1, "commands.md")


def test_every_key_of_the_contract_has_a_row_with_a_meaning():
    schema = json.loads((ROOT / "simmatrix.schema.json").read_text())
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*) \|$", (ROOT / "docs/reference/keys.md").read_text())
    assert {key for key, _ in rows} == keys
    assert [key for key, meaning in rows if meaning.strip() in ("", "Required.")] == []


@pytest.mark.slow
def test_the_site_builds_and_its_search_knows_every_page(tmp_path):
    done = Project(ROOT).run(sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path)
    assert done.code == 0, done.out
    entries = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    pages = {str(page.relative_to(ROOT / "docs").with_suffix(".html")) for page in (ROOT / "docs").rglob("*.md")}
    assert {entry["location"].partition("#")[0] for entry in entries} == pages


def test_only_the_table_of_releases_names_a_commit():
    naming = [page.name for page in PAGES if re.search(r"`(?=[a-f]*\d)[0-9a-f]{7}`", page.read_text())]
    assert naming == ["files.md"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_to_sections_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(name, anchor) for name, anchor in links if anchor not in anchors(page.parent / (name or page))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", ["ARCHITECTURE.md", "CONTRIBUTING.md"])
def test_the_files_and_folders_that_a_page_names_exist(page):
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?|\w+\.py)`", (ROOT / page).read_text())
    paths = [
        f"/{path.relative_to(ROOT)}/" for folder in ("simmatrix_bdd", "tests") for path in (ROOT / folder).rglob("*")
    ]
    missing = [name for name in named if not any(path.endswith(f"/{name.rstrip('/')}/") for path in paths)]
    assert set(missing) <= {"simmatrix_bdd/", "tests/", "benchmarks/", "simmatrix_bdd/faults/chaos/emptied.py"}
