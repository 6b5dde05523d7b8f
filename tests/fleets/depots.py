"""The fleet of fleets/depot.py."""

import json

from tests.support.projects import TOY, Project
from tests.support.rig import need_backend

DECLARED = {"jetstream": True, "streams": {"PARCELS": ["parcels.>"]}, "buckets": ["shelves"]}


def depot(folder, bus=DECLARED, intake=None, **keys):
    need_backend("process")
    contract = {
        "version": 1,
        "fleet": "depot",
        "backend": "process",
        "pythonpath": str(TOY),
        "env": {"BUS": "{{ nats_url }}"},
        "signal": {"subject": "go", "payload": {"id": "{{ id }}"}},
        "bus": {"quiet": "100ms", "timeout": "10s"} | bus,
        "agents": {
            "intake": {"consumes": "go", "produces": "parcels.in", "python": "depot:intake"} | (intake or {}),
            "courier": {"consumes": "parcels.in", "produces": "delivered", "python": "depot:courier", "durable": True},
        },
    }
    return Project(folder).write("simmatrix.yaml", json.dumps(contract | keys, indent=1))
