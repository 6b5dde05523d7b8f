"""The claim `errors` on each defect and each correct style of benchmarks/error_defects.py."""

import re

import pytest

from benchmarks.error_defects import DEFECTS, LIST_PRICE, OTHERWISE, STYLES, Variant
from benchmarks.value_defects import remove_flow
from simmatrix_bdd.errors import FleetFailure
from tests.fleets.tollroads import scenario
from tests.fleets.value_fleets import tried
from tests.support.projects import Project


def project_of(variant, folder, *, has_flow=True):
    project = Project(variant.copy_to(folder))
    if not has_flow:
        remove_flow(project.folder / "simmatrix.yaml")
    return project


def failure_of(project, agent):
    with pytest.raises(FleetFailure, match=f"^{agent} does not survive an error") as failure:
        tried(project.contract, agent, "errors")
    print(failure.value)
    return str(failure.value)


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_is_caught_and_told(tmp_path, name):
    defect = DEFECTS[name]
    assert re.search(f"(?s){defect.told}", failure_of(project_of(defect, tmp_path), defect.agent))


@pytest.mark.parametrize("name", STYLES)
def test_a_correct_style_passes_at_every_point(tmp_path, name):
    result = tried(project_of(STYLES[name], tmp_path).contract, STYLES[name].agent, "errors")
    assert result.tried >= 2
    assert not [note for note in result.notes if "a point of errors" in note]
    assert not [note for note in result.leniency.notes if "followed an error" in note]


@pytest.mark.parametrize("name", ["draws a new key for each try", "answers 201 after a failed write"])
def test_it_takes_no_flow(tmp_path, name):
    defect = DEFECTS[name]
    assert tried(
        project_of(Variant(defect.agent), tmp_path / "a", has_flow=False).contract, defect.agent, "errors"
    ).tried
    assert re.search(f"(?s){defect.told}", failure_of(project_of(defect, tmp_path / "b", has_flow=False), defect.agent))


def test_a_refused_signal_is_known_though_nothing_links_it_to_what_a_poller_publishes(tmp_path):
    assert tried(project_of(STYLES["polls its outbox"], tmp_path, has_flow=False).contract, "desk", "errors").tried


def test_otherwise_allows_no_other_way_of_giving_up(tmp_path):
    assert "with other cents" in failure_of(
        project_of(Variant("billing", (LIST_PRICE, OTHERWISE)), tmp_path), "billing"
    )


def test_giving_up_is_red_unless_the_contract_allows_it(tmp_path):
    text = failure_of(project_of(Variant("billing", (LIST_PRICE,)), tmp_path), "billing")
    assert "gives_up_on: [prices]" in text


@pytest.mark.parametrize("name", ["draws a new key for each try", "lets its relay die of an error"])
def test_the_pasted_steps_are_red_until_the_code_is_mended(tmp_path, name):
    broken = project_of(DEFECTS[name], tmp_path / "broken")
    text = failure_of(broken, DEFECTS[name].agent)
    feature = scenario(*re.search(r"(?s)Paste to repeat it:\n(.*?Then [^\n]*)", text)[1].splitlines())
    assert re.search(r"(?s)That \w+ had .*0 scenarios passed, 1 failed", broken.feature(feature).behave().out)
    assert "1 scenario passed" in project_of(Variant("desk"), tmp_path).feature(feature).behave().out
