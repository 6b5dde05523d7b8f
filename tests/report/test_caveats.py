"""What a run says when its verdict or its causes cover less than they seem to."""

import json

from tests.fleets.planted import AGENTS, SMALL, small, with_hook
from tests.support.projects import Project

MATRIX = ("run", "--tags=@matrix")


def test_features_that_lag_behind_the_contract_are_warned_of(tmp_path):
    project = small(tmp_path)
    assert "Warning" not in project.simmatrix(*MATRIX).out
    Project.toy(tmp_path, SMALL | {"mic": AGENTS["mic"]})
    done = project.simmatrix(*MATRIX)
    assert done.code == 0
    for text in (done.out, project.read("simmatrix-results/report.html")):
        assert "the generated features differ from what the contract gives now" in text


def test_a_run_json_without_the_optional_keys_is_read(tmp_path):
    project, file = small(tmp_path), "simmatrix-results/run.json"
    project.simmatrix(*MATRIX)
    manifest = json.loads(project.read(file))
    del manifest["warnings"], manifest["merged"]
    assert "All held. Scenarios: 6 passed" in project.write(file, json.dumps(manifest)).simmatrix("explain").out


def test_a_finished_run_is_not_resumed_into_an_old_verdict(tmp_path):
    project = small(tmp_path)
    assert project.simmatrix(*MATRIX, "--resume").code == 0
    before = project.read("simmatrix-results/results.jsonl")
    done = project.simmatrix(*MATRIX, "--resume")
    assert done.code == 2
    assert "has finished, so nothing is left to resume" in done.out
    assert project.read("simmatrix-results/results.jsonl") == before


def test_a_rerun_of_failures_names_the_earlier_options_and_claims_no_condition(tmp_path):
    project = with_hook(small(tmp_path), "assert not case.down")
    assert project.simmatrix(*MATRIX, "--full").code == 2
    refusal = " ".join(project.simmatrix("run", "--failed").out.split())
    assert 'other --tags (["@matrix"], not []) and --full (true, not false)' in refusal
    project.edit("simmatrix-results/run.json", '"finished": true', '"finished": false')
    again = project.simmatrix(*MATRIX, "--full", "--failed").out
    assert "Only chosen cases ran" in again
    assert "did not finish; --resume runs the rest" in again


def test_agents_that_the_frontier_cannot_tell_apart_are_not_blamed(tmp_path):
    project = with_hook(Project.toy(tmp_path, AGENTS).generate(), "assert len({h for _, h in case.placement}) < 4")
    said = project.simmatrix("run", "--tags=@ci and @topology or @ci and @fault").out
    assert "whenever the fleet runs on 4 or more hosts" in said
    assert 'cannot tell "the fleet runs on 4 or more hosts" from "mic and owl are on different hosts", or from' in said


def test_one_failure_in_a_part_of_the_matrix_may_be_chance_and_in_the_whole_is_not(tmp_path):
    statement = "assert case.down or case.hosts < 2 or len(case.placement[0][1]) < 2"
    project = with_hook(small(tmp_path), statement)
    assert "whenever" in (whole := project.simmatrix(*MATRIX).out)
    assert "by chance" not in whole
    assert "by chance" in project.simmatrix("run", "--tags=@ci").out


def test_a_worker_that_died_once_is_named_and_leaves_no_folder(tmp_path):
    once = "if not os.path.exists('died'): pathlib.Path('died').touch(); os.kill(os.getpid(), signal.SIGKILL)"
    project = with_hook(small(tmp_path / "fleet"), once)
    (tmp_path / "temporary").mkdir()
    done = project.simmatrix(*MATRIX, env={"TMPDIR": str(tmp_path / "temporary")})
    assert done.code == 2
    assert "The worker process was ended by signal 9" in done.out.partition("did not repeat")[2]
    assert not list((tmp_path / "temporary").iterdir())


def test_a_merge_that_lacks_a_shard_does_not_advise_resuming(tmp_path):
    project = small(tmp_path)
    assert project.simmatrix(*MATRIX, "--shard=1/2", "--out=one").code == 0
    done = project.simmatrix("merge", "one")
    assert (done.code, "Missing shards: 2/2" in done.out, "--resume" in done.out) == (2, True, False)


def test_an_agent_that_does_not_end_well_on_sigterm_is_remarked_on(tmp_path):
    agents = {
        "mic": SMALL["mic"] | {"python": "rude:deaf", "can_fail": True},
        "owl": SMALL["owl"] | {"python": "rude:crashing"},
    }
    project = Project.toy(tmp_path, agents).generate()
    project.write(
        "rude.py",
        """
        import signal, sys, toy
        async def deaf():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            await toy.main()
        async def crashing():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
            await toy.main()
        """,
    )
    done = project.simmatrix("run", "--tags=@restart and @ci")
    assert done.code == 0
    assert "mic outlived SIGTERM and was killed (1 scenario)" in done.out
    assert "owl met SIGTERM with status 3 (1 scenario)" in done.out
