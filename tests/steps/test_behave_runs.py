"""Real behave runs, the red ones above all."""

import re
import xml.etree.ElementTree as ET

import pytest

from tests.support.projects import ROOT, Project

CORRELATOR, CLASSIFIER = "examples/aviary/correlator.py", "examples/aviary/classifier.py"
HEALTHY = "Scenario: healthy\n When one signal is sent\n Then the DB has exactly 1 entity\n"


@pytest.fixture
def aviary(tmp_path):
    return Project.aviary(tmp_path)


def verdicts(project, scenarios, *arguments):
    """The status of each scenario, by name, and the run."""
    done = project.feature(scenarios).behave("--junit", "features/own.feature", "--show-skipped", *arguments)
    cases = ET.parse(project.folder / "reports/TESTS-own.xml").iter("testcase")
    return {case.get("name"): case.get("status") for case in cases}, done


def test_the_repositorys_own_features_pass():
    done = Project(ROOT).behave("--tags=not @matrix and not @ci")
    assert done.code == 0, done.out
    assert "skipped: @docker scenarios run only when asked for" in done.out


def test_every_expected_cell_of_a_generated_row_can_fail_it(aviary):
    text = aviary.generate().read("features/matrix/one_down.feature")
    outline = re.search(
        r"    Scenario Outline: [^\n]*one entity.*?\n(        \|[^\n]*\n)(        \|[^\n]*\n)", text, re.DOTALL
    )
    heads, cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in outline.groups())
    rows = [cells]
    for index in range(heads.index("entities"), len(heads)):
        wrong = str(int(cells[index]) + 1) if cells[index].isdigit() else cells[index].partition(", ")[2]
        rows.append([*cells[:index], wrong, *cells[index + 1 :]])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    found, done = verdicts(aviary, outline[0].removesuffix(outline[2]) + table)
    assert list(found.values()) == ["passed"] + ["failed"] * 6
    assert done.code == 1


def test_checks_that_are_wrong_fail_and_those_with_nothing_to_look_at_never_pass(aviary):
    sent, deaf = "When one signal is sent\n", "Given the surviving agents are everything except audio-motion\n"
    expected = {
        sent + 'Then the entity species is "crow"': "failed",
        sent + "Then the entity has at least 4 corvid evidence types": "failed",
        sent + "Then the entity evidence types are exactly species.detected, crow.analyzed, audio.clasified": "failed",
        sent + 'Then the query "entities" returns\n| species |\n| corvus |\n| corvus |': "failed",
        sent + 'Then the query "entities" returns:\n| species |\n| corvus |': "passed",
        sent + 'And crow-detection is stopped\nThen the entity species is "corvus"': "failed",
        deaf + sent + "Then every stored record traces back to its signal": "failed",
        deaf + sent + "Then the entity evidence types are exactly none": "failed",
        "Then the DB has exactly 0 entities": "error",
        sent + 'Then the entity colour is "black"': "error",
        sent + "Then the entity has at least 1 corvd evidence type": "error",
        sent + "Then the entity has at least 0 corvid evidence types": "error",
        sent + 'Then the query "entities" returns': "error",
        sent + "Given audio-motion runs 2 instances": "error",
        "Given the surviving classifiers are everything except audio-motion": "error",
        "When the surviving clasifiers each report on one signal": "error",
    }
    found, done = verdicts(aviary, "".join(f"Scenario: {i}\n{steps}\n" for i, steps in enumerate(expected)))
    assert dict(zip(expected, found.values(), strict=True)) == expected
    assert 'did you mean "audio.classified"' in done.out
    assert "site-packages" not in done.out


def test_a_failure_names_the_case_the_culprit_its_output_and_a_rerun_that_works(aviary):
    broken = 'if "audio" in subject:\n                    motion["microphone"]\n                store.save_detection('
    done = aviary.edit(CLASSIFIER, "store.save_detection(", broken).generate().behave("--tags=@n-1", "--stop")
    assert done.code == 1
    report = re.sub(r"case \w{12}", "case ID", done.out[done.out.index("ASSERT FAILED: ") : done.out.index("rerun:")])
    assert report == (
        "ASSERT FAILED: bird-detection down, one host  (case ID, in-process, seed 0)\n"
        "evidence            expected  found\n"
        "  crow.analyzed            1      1\n"
        "  audio.classified      some      0   missing\n"
        "audio-events got 1 message on aviary.audio.motion, published none on aviary.detection.audio and stored none. "
        "Its last output:\n"
        "  ignored a message on aviary.audio.motion: KeyError('microphone')\n"
    )
    again = aviary.behave(*re.search(r"rerun: behave (.*)", done.out)[1].split())
    assert "0 scenarios passed, 1 failed" in again.out


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (
            CORRELATOR,
            '"evidence": sighting.evidence',
            '"evidence": sighting.evidence[1:]',
            "event-correlator got 3 messages",
        ),
        (CORRELATOR, "self.service = service", "raise OSError('no disk')", "event-correlator-1 exited with status 1"),
        (CORRELATOR, "del self.open[sighting]", "raise SystemExit(3)", "exited with status 3, unplanned"),
        (CLASSIFIER, 'motion["event_id"]', '"elsewhere"', "its parent elsewhere is neither its signal nor"),
        (CLASSIFIER, 'motion["root_event_id"]', '"elsewhere"', "its root is elsewhere, but its parent's is"),
        (
            CLASSIFIER,
            "await service.pub",
            'await __import__("asyncio").sleep(1.2 * ("crow" in subject)); await service.pub',
            "wider than its window of 1s",
        ),
    ],
)
def test_a_defect_turns_the_healthy_row_red(aviary, file, old, new, words):
    done = aviary.edit(file, old, new).generate().behave("--tags=@healthy", "features/agent_failure.feature")
    assert (done.code, words in done.out) == (1, True), done.out


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--tags=@cl"], 1), (["--tags=@cl", "--dry-run"], 0), (["-n", "nope"], 1)]
)
def test_a_run_in_which_no_scenario_ran_fails(aviary, arguments, code):
    done = aviary.feature(HEALTHY).behave(*arguments)
    assert (done.code, "no scenario ran" in done.out) == (code, bool(code))


@pytest.mark.parametrize(
    ("arguments", "tagged", "copy"),
    [
        ([], "skipped", "skipped"),
        (["--tags=not @docker or @mine"], "skipped", "skipped"),
        (["--tags=@mine or @docker"], "error", "error"),
        (["--tags=@mine or @docker", "-D", "backend=in-process"], "passed", "skipped"),
    ],
)
def test_backend_tags_run_only_when_asked_for_and_then_never_skip(tmp_path, arguments, tagged, copy):
    project = Project.toy(tmp_path, {"s": {"consumes": "go", "window": "1s"}})
    scenarios = f"@mine\n{HEALTHY}@docker @mine\n{HEALTHY.replace('healthy', 'tagged')}"
    found, _ = verdicts(project, scenarios + f"@docker @backend-copy\n{HEALTHY.replace('healthy', 'copy')}", *arguments)
    assert found == {"healthy": "passed", "tagged": tagged, "copy": copy}


def test_a_pending_scenario_is_skipped_with_its_reason_until_it_holds(aviary):
    done = aviary.generate().behave("--tags=@pending", "features/agent_failure.feature")
    assert (done.code, "skipped: pending: Which taxonomy" in done.out) == (0, True)
    done = aviary.edit("simmatrix.yaml", 'is "corvus"', 'is "crow"').generate().behave("--tags=@pending")
    assert (done.code, "no longer pending: Which taxonomy" in done.out) == (1, True)


def test_an_entry_without_steps_covers_its_scenarios_and_is_settled_only_when_all_pass(tmp_path):
    agents = {"s": {"consumes": "go", "produces": "raw"}, "k": {"consumes": "raw", "stores": True}}
    project = Project.toy(tmp_path, agents, pending={"down": "k", "reason": "Open."}).generate()
    assert project.read("features/agent_failure.feature").count("Pending: Open.") == 2
    assert project.behave("features/agent_failure.feature").code == 0
    assert "no longer pending: Open." in project.behave().out
    project.edit("toy.py", "for subject in listed(", "for subject in 2 * listed(")
    assert project.behave("--tags=@pending").code == 0
    assert project.behave("--tags=@ci").code == 1


def test_a_pending_entry_for_another_backend_excuses_nothing_here(aviary):
    aviary.edit("simmatrix.yaml", "    then:", "    backend: docker\n    then:")
    steps = "Given the surviving agents are everything except bird-detection\nWhen one signal is sent\n"
    steps += 'Then the entity species is "corvus"'
    assert verdicts(aviary, f"@pending\nScenario: open\n{steps}")[0] == {"open": "failed"}


@pytest.mark.parametrize(
    ("matcher", "pattern"),
    [("re", "(?P<name>.+) is stopped"), ("cfparse", "{name} is stopped"), ("parse", "{name} is stopped")],
)
@pytest.mark.parametrize("module", ["a_steps", "z_steps"])
def test_it_joins_a_project_with_hooks_and_steps_of_its_own(aviary, matcher, pattern, module):
    hooks = f"""
        from behave import use_step_matcher
        from simmatrix_bdd import environment as simmatrix
        use_step_matcher("{matcher}")
        after_all, after_scenario, before_all = simmatrix.after_all, simmatrix.after_scenario, simmatrix.before_all
        def before_scenario(context, scenario):
            context.stopped = []
            simmatrix.before_scenario(context, scenario)
    """
    steps = f"""
        from behave import then, when
        @when("{pattern}")
        def stop(context, name):
            context.stopped.append(name)
        @when("redis is killed")
        def kill(context):
            context.stopped.append("redis")
        @then("ours saw nginx and redis")
        def saw(context):
            assert context.stopped == ["nginx", "redis"]
    """
    aviary.write("features/environment.py", hooks).write(f"features/steps/{module}.py", steps)
    theirs = "When nginx is stopped\nAnd redis is killed\nThen ours saw nginx and redis\n"
    mixed = "When event-correlator is stopped\nAnd one signal is sent\nThen the DB has exactly 0 entities\n"
    found, done = verdicts(aviary, f"@docker @pending\nScenario: theirs\n{theirs}Scenario: mixed\n{mixed}{theirs}")
    assert (found, done.code) == ({"theirs": "passed", "mixed": "passed"}, 0), done.out


@pytest.mark.parametrize("missing", ["before_all", "before_scenario", "after_scenario"])
def test_a_hook_that_is_not_called_is_named(aviary, missing):
    aviary.write("features/environment.py", f"from simmatrix_bdd.environment import *\ndel {missing}\n")
    done = aviary.feature(HEALTHY).behave()
    assert (done.code, "simmatrix's hooks did not run" in done.out) == (1, True), done.out
    assert "Traceback" not in done.out


def test_a_bad_contract_stops_behave_with_its_mistakes(aviary):
    done = aviary.feature(HEALTHY * 3).edit("simmatrix.yaml", "window: 1s", "window: 1").behave()
    assert (done.code, done.out.count("wanted a duration"), "Traceback" in done.out) == (1, 1, False), done.out


def test_control_characters_in_output_do_not_break_junit(aviary):
    aviary.edit(CORRELATOR, "self.service = service", r"raise SystemExit('\x00\x1b[31mbroken\x07')")
    found, done = verdicts(aviary, HEALTHY)
    assert (found, "\n  broken\n" in done.out) == ({"healthy": "failed"}, True)
