"""A fleet is run twice in-process, which has to give the same bytes, and once as processes, which has to agree."""

from simmatrix_bdd import SimFleet
from tests.support.rig import need_backend


def run(project, backend="in-process"):
    """What it said, and all else that could be seen of it."""
    need_backend(backend)
    with SimFleet(project.contract, backend=backend) as fleet:
        said = [message.json() for message in fleet.run().messages]
        history = fleet.history
        return said, (history.published, history.delivered, history.calls, fleet.deployment.outputs())


def said_on(backend, project):
    said, seen = run(project, backend)
    if backend == "in-process":
        assert run(project) == (said, seen)
    return said


BOTH = ["in-process", "process"]
