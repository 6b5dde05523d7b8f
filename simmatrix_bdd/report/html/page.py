"""report.html: one file, with no script and nothing to fetch, whose size does not grow with the run."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ...contract.keys.claims import CLAIMS
from .. import summary
from ..claims import Standing, claims_table, promises_table
from ..findings import Findings
from ..results import PAGE
from ..unchecked import HEADING, Item
from . import failures
from .graph import graph
from .sequence import sequences

_MOST_CASES, _MOST_OPENED = 40, 8


def write_page(findings: Findings) -> None:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    fleet, values = findings.manifest.fleet, findings.unchecked.values
    jinja.filters |= {
        "n": "{:,}".format,
        "case_title": summary.title,
        "with_code": _with_code,
        "sentence": partial(_sentence, fleet),
        "types": partial(_types, fleet),
    }
    jinja.globals |= {
        "sequences": sequences,
        "sentence_of": failures.sentence_of,
        "finding_of": failures.finding_of,
        "placement_of": failures.placement_of,
        "commands_of": partial(failures.commands_of, findings.folder.path),
        "outputs": failures.outputs_of,
    }
    survival, promises = claims_table(fleet, values), promises_table(fleet, values)
    shown = dict(list(findings.shown.items())[:_MOST_CASES])
    opened = [(cause.examples[0], cause.check) for cause in findings.causes[:_MOST_OPENED]]
    page = jinja.get_template("report.html.j2").render(
        findings=findings,
        fleet=fleet,
        verdict=summary.verdict(findings),
        tally=summary.scenarios(findings),
        validators=summary.validator_tallies(findings),
        graph=graph(fleet),
        grid=_grid(findings),
        losses=list(_losses(findings)),
        claims=CLAIMS,
        rollout_advice=values.rollout_advice(),
        survival=survival,
        promises=promises,
        unchecked=[*_not_run(findings, survival, promises), *findings.unchecked.items(room=4)],
        unchecked_heading=HEADING,
        shown=shown,
        anchors={key: f"case-{number}" for number, key in enumerate(shown, 1)},
        wrong=findings.counts["failed"] + findings.counts["error"],
        opened=opened,
    )
    (findings.folder.path / PAGE).write_text(page, encoding="utf-8", errors="replace")


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _sentence(fleet: dict[str, Any], text: str) -> str:
    """An agent's name keeps its spelling."""
    return text if text.partition(" ")[0] in fleet["agents"] else text[:1].upper() + text[1:]


def _types(fleet: dict[str, Any], names: list[str]) -> str:
    descriptions = fleet.get("types", {})
    return ", ".join(f"{descriptions[name]} ({name})" if name in descriptions else name for name in names)


def _cell(findings: Findings, where: int) -> dict[str, int]:
    facts = findings.facts
    ran = where & (facts("outcome", "", "passed") | facts("wrong"))
    return {"ran": ran.bit_count(), "wrong": (ran & facts("wrong")).bit_count()}


def _grid(findings: Findings) -> dict[str, Any]:
    facts = findings.facts
    hosts, counts = ([number for (number,) in facts.values(axis)] for axis in ("hosts", "most"))
    cells = {n: [_cell(findings, facts("hosts", h) & facts("most", n)) for h in hosts] for n in counts}
    return {"hosts": hosts, "cells": cells}


def _losses(findings: Findings) -> Iterator[dict[str, Any]]:
    for name, agent in findings.manifest.fleet["agents"].items():
        yield agent | {"name": name, "down": _cell(findings, findings.facts("down", name))}


def _not_run(findings: Findings, survival: dict[str, list[Standing]], promises: dict[str, Standing]) -> Iterator[Item]:
    """What the page's other parts show one by one."""
    fleet = findings.manifest.fleet
    if (rows := findings.facts("row").bit_count()) < fleet["rows"]:
        yield Item(f"{fleet['rows'] - rows:,} of the {fleet['rows']:,} rows under @matrix were not in this run")
    cells = [cell.word for cells in survival.values() for cell in cells]
    for word, text in (("not run", "not in this run"), ("no verdict", "without a verdict")):
        if word in cells:
            yield Item(f"claims {text}: {cells.count(word)}")
    for sentence, standing in promises.items():
        if standing.word == "not run":
            yield Item(f'the promise "{sentence}" was not checked in this run')
