"""The checks on the entities that the latest event made."""

from collections import Counter
from collections.abc import Collection
from typing import assert_never

from ..contract import did_you_mean
from ..errors import CannotTell
from ..history.snapshot import Snapshot
from ..history.tables import Fields
from ..predict import expectations as expect
from .counts import Mismatch, as_cell, as_stored, column_of, compare, known_types

Fact = expect.EvidenceTypes | expect.EvidencePieces | expect.LabelledTypes | expect.EntityValue


def each_entity(snapshot: Snapshot, fact: Fact) -> None:
    for entity in _new_entities(snapshot):
        _check(snapshot, entity, fact)


def some_entity(snapshot: Snapshot, fact: Fact) -> None:
    misses = []
    for entity in _new_entities(snapshot):
        try:
            _check(snapshot, entity, fact)
        except Mismatch as miss:
            misses.append((entity, miss))
        else:
            return
    entity, nearest = min(misses, key=lambda pair: len(pair[1].symptoms))
    count = f"None of the {len(misses)} new entities fits" if misses[1:] else "The one new entity does not fit"
    nearest.details.append(f"{count}. This is the entity {as_cell(entity['id'])}.")
    raise nearest


def no_new_entity(snapshot: Snapshot) -> None:
    compare("new entities", {"from the latest event": 0}, {"from the latest event": len(snapshot.latest("entities"))})


def _new_entities(snapshot: Snapshot) -> list[Fields]:
    if not (entities := snapshot.latest("entities")):
        raise Mismatch("new entities", {"from the latest event": "some"}, {}, "There is no entity to look at.")
    return entities


def _check(snapshot: Snapshot, entity: Fields, fact: Fact) -> None:
    match fact:
        case expect.EvidenceTypes(types):
            _types(snapshot, snapshot.evidence_of(entity), types)
        case expect.EvidencePieces(pieces, sensors):
            _pieces(snapshot, snapshot.evidence_of(entity), pieces, sensors)
        case expect.LabelledTypes(label, at_least):
            _labelled(snapshot, snapshot.evidence_of(entity), label, at_least)
        case expect.EntityValue(column, value):
            (found,) = column_of([entity], "entities", column, snapshot)
            compare("entity", {column: f'"{as_stored(value, [found])}"'}, {column: f'"{as_cell(found)}"'})
        case _:
            assert_never(fact)


def _types(snapshot: Snapshot, evidence: list[Fields], types: Collection[str]) -> None:
    found = Counter(str(piece["type"]) for piece in evidence)
    if set(found) != set(types):
        expected = {name: found[name] or "some" for name in types}
        known_types(snapshot, "evidence", expected, found)
        raise Mismatch("evidence", expected, found)


def _pieces(snapshot: Snapshot, evidence: list[Fields], pieces: int, sensors: int | None) -> None:
    expected, found = {"pieces": pieces}, {"pieces": len(evidence)}
    if sensors is not None:
        expected["sensors"] = sensors
        found["sensors"] = len({str(s) for s in column_of(evidence, "evidence", "sensor", snapshot) if s is not None})
    compare("evidence", expected, found)


def _is_among(value: object, texts: Collection[str]) -> bool:
    return any(as_stored(text, [value]) == as_cell(value) for text in texts)


def _labelled(snapshot: Snapshot, evidence: list[Fields], label: str, at_least: int) -> None:
    labels = snapshot.contract.labels
    if label not in labels:
        raise CannotTell(f'unknown label "{label}"; {did_you_mean(label, labels)}')
    if not at_least:
        raise CannotTell("at least 0 holds for any entity, so it checks nothing")
    for column, allowed in labels[label].items():
        values = list(column_of(evidence, "evidence", column, snapshot))
        texts = set(map(as_cell, allowed))
        pairs = zip(evidence, values, strict=True)
        evidence = [row for row, value in pairs if value in allowed or _is_among(value, texts)]
    if (found := len({piece["type"] for piece in evidence})) < at_least:
        raise Mismatch("evidence", {f"{label} types, at least": at_least}, {f"{label} types, at least": found})
