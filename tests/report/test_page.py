"""report.html, as Chromium reads and draws it."""

import json
import re
import shutil

import pytest

from simmatrix_bdd.report.findings import Findings
from simmatrix_bdd.report.fleet import describe_fleet
from simmatrix_bdd.report.html.page import write_page
from simmatrix_bdd.report.results import Folder, RunManifest
from tests.fleets.planted import AGENTS, SMALL, pretended
from tests.support.browser import in_chromium
from tests.support.projects import Project

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"


def part(dom, name):
    section = re.search(rf'<section id="{name}">(.*?)</section>', dom, re.DOTALL)[1]
    return " ".join(re.sub(r"<[^>]*>", " ", section).split())


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    mic = SMALL["mic"] | {"x-does": {"queue": True}, "python": "noisy:main"}
    agents = SMALL | {"mic": mic, "judge": AGENTS["judge"]}
    project = Project.toy(tmp_path_factory.mktemp("red"), agents, description=MARKUP)
    project.write("noisy.py", f"import toy\nasync def main():\n    print({MARKUP!r})\n    await toy.main()\n")
    project.generate().feature(
        """
        @own
        Scenario: a fault
          When owl is paused
          And one signal is sent
          Then the DB has exactly 5 entities
        """
    )
    assert project.simmatrix("run", "--tags=@matrix or @own").code == 1
    return project.folder / "simmatrix-results"


def test_a_red_run_shows_its_cause_first_and_its_evidence_as_text(red):
    dom, corner = in_chromium(red / "report.html")
    assert corner == "b3261e"
    assert re.findall(r'<section id="(\w+)"', dom)[:5] == ["causes", "unchecked", "fleet", "grid", "losses"]
    assert "Fails whenever mic has 2 or more instances: 10 of 10 such rows" in part(dom, "causes")
    assert part(dom, "fleet").endswith("signal mic owl judge")
    assert "2 4 of 4 went wrong 5 of 5 went wrong 1 of 1 went wrong" in part(dom, "grid")
    assert "owl No entity is made. Records lost: owl." in part(dom, "losses")
    cases = part(dom, "causes") + part(dom, "cases")
    assert "expected found pieces 2 1" in cases
    assert "found.owl" in cases
    assert "owl is paused" in cases
    assert "Output of mic-1 &lt;img src=x" in cases
    assert not re.search(r"<(img|script|link|iframe)", dom)
    assert all(f'id="{anchor}"' in dom for anchor in re.findall(r'href="#([^"]*)"', dom))


def test_the_grid_and_the_messages_of_seven_instances_need_no_sideways_scrolling(tmp_path):
    project = Project.aviary(tmp_path).generate()
    project.edit(
        "examples/aviary/correlator.py", '"evidence": sighting.evidence,', '"evidence": sighting.evidence[:6],'
    )
    assert project.simmatrix("run", "--tags=@matrix").code == 1
    page = re.sub(r"<meta http-equiv.*", "", project.read("simmatrix-results/report.html"))
    hidden = "[...document.querySelectorAll('.scroll')].slice(0, 4).map(box => box.scrollWidth - box.clientWidth)"
    project.write("measured.html", f"{page}<script>document.title = {hidden}</script>")
    assert "<title>0,0,0,0</title>" in in_chromium(tmp_path / "measured.html")[0]


def test_a_green_run_is_green(tmp_path):
    write_page(Findings(pretended(Project.toy(tmp_path, SMALL).contract, tmp_path, lambda _: False)))
    dom, corner = in_chromium(tmp_path / "report.html")
    assert corner == "17703c"
    assert "<h1>All held</h1>" in dom
    assert 'id="causes"' not in dom


def test_the_page_does_not_grow_with_the_run(red, tmp_path):
    lines = [json.loads(line) for line in (red / "results.jsonl").read_text().splitlines()]
    shutil.copy(red / "run.json", tmp_path)
    sizes = []
    for count in (200, 4000):
        with (tmp_path / "results.jsonl").open("w") as file:
            file.writelines(json.dumps(lines[i % len(lines)] | {"position": i}) + "\n" for i in range(count))
        write_page(Findings(Folder(tmp_path)))
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < sizes[0] * 1.2 < 1_000_000


def test_no_agents_row_is_red_for_anothers_defect(red):
    losses = re.search(r'(?s)<section id="losses">.*?</section>', (red / "report.html").read_text())[0]
    assert re.search(r"(?s)<th>owl</th>.*?\d+ of \d+ held", losses)
    assert "wrong" not in losses


def test_what_did_not_run_stands_with_all_else_that_went_unchecked(tmp_path):
    promises = {"when_healthy": {"No note is empty": "SELECT * FROM notes WHERE uid IS NULL"}}
    project = Project.toy(tmp_path, SMALL, survives=["restarts"], promises=promises).generate()
    assert project.simmatrix("run", "--tags=@n-1").code == 0
    unchecked = part(project.read("simmatrix-results/report.html"), "unchecked")
    assert "6 of the 6 rows under @matrix were not in this run" in unchecked
    assert "claims not in this run: 1" in unchecked
    assert "No note is empty&#34; was not checked" in unchecked


def test_the_page_uses_the_fleets_own_nouns_as_text(tmp_path):
    agents = SMALL | {"owl": SMALL["owl"] | {"description": f"the bird finder {MARKUP}"}}
    contract = Project.toy(tmp_path, agents, types={"owl": {"description": "the <b>bird</b>"}}).contract
    findings = Findings(pretended(contract, tmp_path, lambda _: False))
    findings.manifest.warnings.append("run `a <b>`")
    write_page(findings)
    page = (tmp_path / "report.html").read_text()
    assert "owl the bird finder &lt;img" in part(page, "losses")
    assert "Records lost: the &lt;b&gt;bird&lt;/b&gt; (owl)." in part(page, "losses")
    assert "run <code>a &lt;b&gt;</code>" in page


def orchestrated(size):
    steps = [{"consumes": f"done.{n - 1}" if n else "go", "produces": f"do.{n}", "type": f"t{n}"} for n in range(size)]
    workers = {f"worker-{n}": {"consumes": f"do.{n}", "produces": f"done.{n}"} for n in range(size)}
    return {"boss": {"handlers": steps}} | workers


def braided(size):
    """Each hears the two before it."""
    heard = {n: [f"s.{k}" for k in (n - 1, n - 2) if k >= 0] or "go" for n in range(size)}
    return {f"link-{n}": {"consumes": heard[n], "produces": f"s.{n}", "trigger": "any"} for n in range(size)}


@pytest.mark.parametrize(("agents", "boxes"), [(orchestrated(4), 6), (orchestrated(29), 4), (braided(30), 31)])
def test_every_arrow_is_inside_the_drawing_and_crosses_no_box(tmp_path, agents, boxes):
    write_page(Findings(pretended_empty(Project.toy(tmp_path, agents).contract, tmp_path)))
    page = re.sub(r"<meta http-equiv.*", "", (tmp_path / "report.html").read_text())
    measure = """
        const svg = document.querySelector('#fleet svg');
        const all = [...svg.querySelectorAll('rect')], view = svg.viewBox.baseVal;
        const covers = (b, p) => p.x > b.x + 1 && p.x < b.x + b.width - 1 && p.y > b.y + 1 && p.y < b.y + b.height - 1;
        let bad = 0;
        for (const arrow of svg.querySelectorAll('.arrow'))
            for (let at = 0; at < arrow.getTotalLength(); at += 4) {
                const point = arrow.getPointAtLength(at);
                bad += !covers(view, point) || all.some(box => covers(box.getBBox(), point));
            }
        document.title = [all.length, bad, svg.parentNode.scrollWidth - svg.parentNode.clientWidth];
    """
    (tmp_path / "measured.html").write_text(f"{page}<script>{measure}</script>")
    assert f"<title>{boxes},0,0</title>" in in_chromium(tmp_path / "measured.html")[0]


def pretended_empty(contract, path):
    folder = Folder(path)
    folder.start(RunManifest("simmatrix", 1, describe_fleet(contract), {}, finished=True))
    return folder
