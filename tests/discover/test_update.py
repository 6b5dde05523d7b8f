"""When the code has moved on, the failure names the key, and `discover --update` changes that and nothing else."""

import difflib
import json
import re

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd import FleetFailure
from simmatrix_bdd.discover.drafts import data_in
from simmatrix_bdd.discover.update.editing import edited
from simmatrix_bdd.discover.update.run import update_contract
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.predict.test_shapes import check
from tests.support.projects import Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

CONTRACT = """\
# Ours.
version: 1
fleet: toy
env: {BUS: "{{ nats_url }}", DB: "{{ db_path }}", ME: "{{ instance }}"}
signal: {subject: go, payload: {id: "{{ id }}", total: 500}}
database:
  schema: toy.sql
  queries: {records: "SELECT uid AS id,   kind AS type FROM notes"}
agents:
  source: {python: "named:main",   consumes: go, produces: [job.new, job.log]}
  lookup: {python: "named:main",   serves: ask}

  one:
    description: the worker
    consumes: job.new  # from the source
    produces: done  # for the books
    stores: true
    instances: [1, 2]
    python: named:main

  two:
    handlers:
    - consumes: go
      type: noted
      stores: true
    # Only large orders are billed.
    - consumes: job.new
      produces:
      - {subject: billed, when: "{{ signal.total > 100 }}"}
      - filed  # always
    queue: true
    instances: [1, 2]
    python: named:main
"""
NAMED = """
    import json, os
    from pathlib import Path
    os.environ["SPEC"] = json.dumps(json.loads(Path("code.json").read_text())[os.environ["ME"].rpartition("-")[0]])
    from toy import main
"""
BILLED = {"subject": "billed", "when": "{{ signal.total > 100 }}"}


def project_with(folder, **changes):
    """The agents do what the contract says, but for `changes`. Those of `two` are to its second handler."""
    code = YAML(typ="safe").load(CONTRACT)["agents"]
    for name, keys in changes.items():
        (code[name]["handlers"][1] if name == "two" and "queue" not in keys else code[name]).update(keys)
    code = {name: spec | {"subjects": {"lookup": "ask"}} for name, spec in code.items()}
    project = Project.actors(folder, {}).write("simmatrix.yaml", CONTRACT).write("named.py", NAMED)
    return project.write("code.json", json.dumps(code))


def check_all(contract):
    check(contract, CaseBuilder(contract).run("one", 2).run("two", 2).then(SIGNAL).build())
    check(contract, CaseBuilder(contract).take_down(["lookup"]).then(SIGNAL).build())


def changed_lines(text):
    lines = difflib.ndiff(CONTRACT.splitlines(), text.splitlines())
    return [f"{line[0]}{line[1:].strip()}" for line in lines if line[0] in "+-"]


@pytest.mark.parametrize(
    ("code", "advice", "lines"),
    [
        (
            {"one": {"produces": "finished"}},
            "set agents.one.produces to finished",
            ["-produces: done  # for the books", "+produces: finished  # for the books"],
        ),
        (
            {"two": {"produces": [BILLED | {"subject": "bill.*"}, "filed"]}},
            "replace billed with bill.* in agents.two.handlers[1].produces",
            [
                '-- {subject: billed, when: "{{ signal.total > 100 }}"}',
                '+- {subject: bill.*, when: "{{ signal.total > 100 }}"}',
            ],
        ),
        (
            {"one": {"produces": []}},
            "remove agents.one.produces",
            ["-produces: done  # for the books", "+# for the books"],
        ),
        (
            {"two": {"produces": [BILLED]}},
            "remove filed from agents.two.handlers[1].produces",
            ["-- filed  # always", "+# always"],
        ),
        (
            {"one": {"consumes": "job.*"}},
            "set agents.one.consumes to job.*",
            ["-consumes: job.new  # from the source", "+consumes: job.*  # from the source"],
        ),
        (
            {"two": {"consumes": "job.*"}},
            "set agents.two.handlers[1].consumes to job.*",
            ["-- consumes: job.new", "+- consumes: job.*"],
        ),
        (
            {"one": {"consumes": "job.log"}},
            "set agents.one.consumes to job.log",
            ["-consumes: job.new  # from the source", "+consumes: job.log  # from the source"],
        ),
        (
            {"two": {"consumes": "job.log"}},
            "set agents.two.handlers[1].consumes to job.log",
            ["-- consumes: job.new", "+- consumes: job.log"],
        ),
        ({"two": {"queue": False}}, "remove agents.two.queue", ["-queue: true"]),
        ({"one": {"queue": True}}, "set agents.one.queue to true", ["+queue: true"]),
        ({"one": {"needs": "lookup"}}, "set agents.one.needs to lookup", ["+needs: lookup"]),
        ({"two": {"needs": "lookup"}}, "set agents.two.handlers[1].needs to lookup", ["+needs: lookup"]),
        ({"one": {"consumes": ["job.new", "admin"]}}, "set bus.ignore to admin", ["+bus: {ignore: admin}"]),
    ],
)
def test_drift_names_the_key_and_the_update_changes_only_that(tmp_path, code, advice, lines):
    project = project_with(tmp_path, **code)
    with pytest.raises(FleetFailure, match=rf"(?s){re.escape(advice)}.*`simmatrix discover --update`"):
        check_all(project.contract)
    update = update_contract(project.contract.file, None, None)
    assert (update.trouble, changed_lines(update.text)) == (None, lines)
    check_all(project.write("simmatrix.yaml", update.text).contract)


def test_with_nothing_to_change_it_prints_the_contract_and_says_so(tmp_path):
    project = project_with(tmp_path)
    check_all(project.contract)
    done = project.simmatrix("discover", "--update")
    assert (done.code, done.out.startswith(CONTRACT + "There is nothing to change")) == (0, True), done.out
    assert project.simmatrix("discover", "--update", "--out", "simmatrix.yaml").code == 2
    assert project.read("simmatrix.yaml") == CONTRACT


def test_a_second_handler_takes_the_first_with_its_comments_under_handlers(tmp_path):
    handlers = [{"consumes": "job.new", "produces": "done", "stores": True}, {"consumes": "filed", "produces": "shut"}]
    project = project_with(tmp_path, one={"handlers": handlers})
    update = update_contract(project.contract.file, None, None)
    assert "    handlers:\n      - consumes: job.new  # from the source\n        produces: done  # for" in update.text
    assert "      - consumes: filed\n        produces: shut\n" in update.text
    assert update.trouble is None


def test_an_agent_that_raises_has_not_moved_on(tmp_path):
    project = project_with(tmp_path, one={"stores": "many"})
    with pytest.raises(FleetFailure) as caught:
        check_all(project.contract)
    assert "--update" not in str(caught.value)
    update = update_contract(project.contract.file, None, None)
    assert (update.text, "one-1 logged a traceback" in update.trouble) == (CONTRACT, True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: &a {x: 1}\nb: *a\n", "a: &a {x: 1}\nb: {z: 2, <<: *a}\n"),
        ("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  z: 3\n", "a: &a {x: 1, y: 2}\nb:\n  x: 1\n  z: 3\n"),
        ("a: &a [x]\nb: *a\n", "b: [x]\n"),
        ("a:\n- x  # mine\nb:\nc: '#'\n", "a: z  # mine\nb: 1\nc: '#'\n"),
        ("a:\n- x: 1 # guess: so\n  z: 2\n", "a:\n- z: 2\n"),
    ],
)
def test_an_edit_minds_aliases_and_comments(before, after):
    assert edited(before, data_in(after), data_in)[0] == after
