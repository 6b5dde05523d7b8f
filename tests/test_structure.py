"""Rules of the source tree that no linter holds."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

import grimp
import pytest

import simmatrix_bdd.steps  # noqa: F401
from simmatrix_bdd.scenario.phrase import COPIES
from simmatrix_bdd.steps.running.registry import DEFINITIONS
from tests.support.projects import ROOT

SOURCES = {file: file.read_text() for file in (ROOT / "simmatrix_bdd").rglob("*.py") if file.parent.name != "files"}


def test_no_module_imports_itself_in_a_circle_even_for_types_or_inside_a_function():
    graph = grimp.build_graph("simmatrix_bdd", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(SOURCES)


@pytest.mark.parametrize(
    ("library", "private", "module"),
    [
        ("behave", r"context\._\w|step_registry|behave\.(matchers|model_type)|\.run_items", "behave_internals.py"),
        ("docker", r"\._response|(?<!transport)\._sock\b|docker\.utils", "attached.py"),
        ("nats-py", r"\._sid\b|_io_writer|from nats\.protocol", "nats_client.py"),
        ("psycopg[binary]", r"psycopg\.(_|connection|generators)|from psycopg import .*waiting", "postgres.py"),
        ("psycopg2-binary", r"substitute\(psycopg2", "postgres.py"),
        ("time-machine", r"time_machine", "isolation.py"),
        ("anyio", r"anyio\._", "global_state.py"),
        ("grpcio", r"grpc\._", "grpc.py"),
    ],
)
def test_one_module_touches_a_librarys_private_parts_and_it_has_an_upper_bound(library, private, module):
    assert [file.name for file, text in SOURCES.items() if re.search(private, text)] == [module]
    assert re.search(rf'"{re.escape(library)}[>=,.\d]*<\d', (ROOT / "pyproject.toml").read_text())


def test_no_folder_has_more_than_fifteen_modules():
    sizes = Counter(file.parent for file in SOURCES if file.name != "__init__.py")
    assert [folder for folder, size in sizes.items() if size > 15] == []


def test_only_bus_nats_spells_the_words_of_nats():
    words = re.compile(r"\$(JS|KV|O|SRV|SYS)\\?\.|_INBOX|NATS/1|\+ACK|-NAK|Nats-|\bKV_")
    assert {file.relative_to(ROOT).parts[1:3] for file, text in SOURCES.items() if words.search(text)} == {
        ("bus", "nats")
    }


def test_the_folders_of_the_tests_are_those_of_the_source():
    folders = {file.parent.relative_to(ROOT / "tests") for file in (ROOT / "tests").rglob("test_*.py")}
    others = {str(folder) for folder in folders if not (ROOT / "simmatrix_bdd" / folder).is_dir()}
    assert others == {"examples", "manual", "released"}


def test_every_phrase_stands_once_and_reads_back_what_it_writes():
    samples = {"Name": "a.b-1", "Names": "a, b", "Count": 1, "Quoted": "x y", "Text": "{z}", "Tally": "a x2, b"}
    samples |= {"Duration": "2s", "Placement": "a, b / c", "Mode": "slow", "Verdict": "refused"}
    samples |= {"Claim": "crashes", "Copy": COPIES[0], "Side": "after", "Effect": "ack", "StepKind": "file"}
    samples |= {"AskKind": "call", "Way": "gets a 503"}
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
