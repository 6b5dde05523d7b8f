"""Projects of asker/asker.py, which runs on every backend."""

import re
from pathlib import Path

from tests.support.projects import Project, toy_contract
from tests.support.rig import need_backend

FLEET = Path(__file__).parent / "asker"


def asker_project(folder, routes=None, **agent):
    """With `routes` the agent has a model, and runs as a process."""
    asker = {"consumes": "go", "produces": "news", "stores": True, "python": "asker:main", "service": "asker"}
    env = {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "FILES": "{{ case_dir }}"}
    database = toy_contract({})["database"]
    database["queries"]["answers"] = "SELECT verdict AS answer, kind AS diary FROM grounds"
    keys = {
        "pythonpath": str(FLEET),
        "env": env,
        "signal": {"subject": "go", "payload": {"id": "{{ id }}", "number": "{{ seq }}"}},
        "bus": {"ignore": "beat", "quiet": "200ms", "timeout": "2m"},
        "database": database,
        "docker": {"compose": str(FLEET / "compose.yml"), "broker": "bus", "data_dir": "/data"},
    }
    if routes is not None:
        need_backend("process")
        keys |= {"backend": "process", "llm": {"routes": routes}, "env": env | {"MODEL": "{{ llm_url }}"}}
    return Project.toy(folder, {"asker": asker | agent}, **keys)


def verdicts(done):
    """passed, failed, error and skipped scenarios, from behave's summary."""
    summary = re.search(r"^\d+ scenarios? passed.*", done.out, re.MULTILINE)
    assert summary, done.out
    counts = {word: int(n) for n, word in re.findall(r"(\d+) (?:scenarios? )?(\w+)", summary[0])}
    return {word: count for word, count in counts.items() if count}
