"""A wildlife monitor: a microphone, three classifiers, a correlator, and four agents that stand beside the flow."""

import json
import os
import sqlite3
import sys
import threading
import time
import uuid
from contextlib import closing
from pathlib import Path

from blocking_bus import Bus

BUS = Bus(os.environ["NATS_URL"])
RELATED = [{"corvus", "Crow"}, {"crow", "Crow"}, {"turdus", "Bird"}]


def save(*rows):
    with closing(sqlite3.connect(os.environ["DB"], timeout=20)) as database, database:
        for table, *values in rows:
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)


def event(kind, cause, **more):
    own = uuid.uuid4().hex
    return {"id": own, "type": kind, "root": cause["root"], "parent": cause["id"], "clip": cause["clip"]} | more


def record(detection):
    return "detections", detection["id"], detection["type"], detection["root"], detection["parent"]


def heard_in(motion):
    return json.loads(Path(motion["clip"]).read_text())


def microphone():
    def on_sound(sound):
        motion = event("motion", sound | {"root": sound["id"]})
        save(record(motion))
        BUS.publish("wild.motion", motion)

    BUS.subscribe("wild.sound", on_sound)


def sounds():
    """One message and one row for each label."""

    def on_motion(motion):
        for label in heard_in(motion)["sounds"]:
            detection = event("sound", motion, label=label)
            save(record(detection))
            BUS.publish("wild.heard.sound", detection)

    BUS.subscribe("wild.motion", on_motion)


def birds():
    """One message, and a row for each species, whose parent is that message."""
    seen = {}

    def on_motion(motion):
        if time.monotonic() - seen.get(motion["clip"], -30) < 30:
            return
        seen[motion["clip"]] = time.monotonic()
        species = heard_in(motion)["species"]
        report = event("species", motion, label=species[0])
        save(*(record(event("species", report)) for _ in species))
        BUS.publish("wild.heard.species", report)

    BUS.subscribe("wild.motion", on_motion)


def crows():
    """Acts once, on whichever of the other two reports a crow first."""
    done = set()

    def on_detection(detection):
        if detection["label"] in ("corvus", "Crow") and detection["root"] not in done:
            done.add(detection["root"])
            analysis = event("crow", detection, label="crow")
            save(record(analysis))
            BUS.publish("wild.heard.crow", analysis)

    BUS.subscribe("wild.heard.sound", on_detection)
    BUS.subscribe("wild.heard.species", on_detection)


def correlator():
    waiting = []

    def fuse():
        groups = []
        while waiting:
            piece = waiting.pop()
            kin = [g for g in groups if any({p["label"], piece["label"]} in [*RELATED, {p["label"]}] for p in g)]
            groups = [group for group in groups if group not in kin] + [[piece, *(p for g in kin for p in g)]]
        for group in groups:
            entity = uuid.uuid4().hex
            save(("entities", entity), *(("evidence", entity, piece["type"], piece["label"]) for piece in group))
            BUS.publish("wild.entity", {"id": entity})

    def on_detection(detection):
        waiting.append(detection)
        if len(waiting) == 1:
            threading.Timer(1, fuse).start()

    BUS.subscribe("wild.heard.*", on_detection)


def dashboard():
    BUS.subscribe("wild.>", lambda message: BUS.publish("screen.update", message))


def speaker():
    BUS.subscribe("speaker.play", print)


def beacon():
    while True:
        BUS.publish(f"status.{os.getpid()}", {"at": time.time()})
        time.sleep(0.1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    threading.Event().wait()
