import re

from tests.support.projects import Project
from tests.support.rig import DOCKER, need_backend

EAR = {"ear": {"consumes": "go", "stores": True, "service": "toy"}}


def answers(done):
    return dict(re.findall(r"^(in-process|process|docker) +(yes|no) ", done.out, re.M))


def test_all_three_can_run(tmp_path):
    need_backend("process")
    need_backend("docker")
    done = Project.toy(tmp_path, EAR, docker=DOCKER).simmatrix("doctor")
    assert (done.code, answers(done)) == (0, {"in-process": "yes", "process": "yes", "docker": "yes"}), done.out
    assert re.search(r"nats-server 2\.\d+", done.out) and re.search(r"Compose v?\d", done.out)


def test_what_is_missing_comes_with_how_to_get_it_and_fails_only_the_default_backend(tmp_path):
    bare = {"PATH": str(tmp_path)}
    done = Project.toy(tmp_path, EAR, docker=DOCKER).simmatrix("doctor", env=bare)
    assert (done.code, answers(done)["docker"]) == (0, "no")
    assert "https://docs.docker.com/engine/install/" in done.out

    done = Project.toy(tmp_path, EAR, docker=DOCKER, backend="docker").simmatrix("doctor", env=bare)
    assert done.code == 2
    assert "cannot run on its default backend, docker" in done.out


def test_it_asks_the_engine_that_the_docker_command_would(tmp_path):
    need_backend("docker")
    done = Project(tmp_path).simmatrix("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert (done.code, answers(done)["docker"]) == (0, "no")
    assert f"no Docker Engine answers at unix://{tmp_path}/absent.sock" in done.out
    assert "No simmatrix.yaml" in done.out
