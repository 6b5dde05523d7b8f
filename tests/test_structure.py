"""Rules of the source tree that no linter holds."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

import grimp

import simmatrix_bdd.steps  # noqa: F401
from simmatrix_bdd.scenario.phrase import COPIES
from simmatrix_bdd.steps.running.registry import DEFINITIONS
from tests.support.projects import ROOT

SOURCES = {file: file.read_text() for file in (ROOT / "simmatrix_bdd").rglob("*.py") if file.parent.name != "files"}


def test_no_module_imports_itself_in_a_circle_even_for_types_or_inside_a_function():
    graph = grimp.build_graph("simmatrix_bdd", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_one_module_touches_behaves_internals():
    private = re.compile(r"context\._\w|step_registry|behave\.matchers|behave\.model_type|\.run_items|\.add_scenario")
    assert [file.name for file, text in SOURCES.items() if private.search(text)] == ["behave_internals.py"]


def test_every_phrase_stands_once_and_reads_back_what_it_writes():
    samples = {"Name": "a.b-1", "Names": "a, b", "Count": 1, "Quoted": "x y", "Text": "{z}", "Tally": "a x2, b"}
    samples |= {"Duration": "2s", "Placement": "a, b / c", "Mode": "slow", "Verdict": "refused"}
    samples |= {"Claim": "crashes", "Copy": COPIES[0], "Side": "after", "Effect": "ack", "StepKind": "file"}
    calls = [node for text in SOURCES.values() for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    spelled = Counter(each.value for call in calls for each in call.args if isinstance(each, ast.Constant))
    for definition in DEFINITIONS:
        phrase = definition.phrase
        assert spelled[phrase.pattern] == 1
        fields = {name: samples[kind] for name, kind in re.findall(r"\{(\w+):(\w+)\}", phrase.pattern)}
        text = phrase.write(fields)
        spans = phrase.read(text).spans
        assert {name: text[slice(*spans[name])] for name in fields} == {name: str(v) for name, v in fields.items()}
        assert phrase.read(text.upper()) is None
