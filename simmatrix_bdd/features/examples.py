"""Chooses the rule, the title and the tags under which each case is shown."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from ..contract import BackendName, Contract
from ..predict.expectations import StepHolds
from ..predict.frontier import Probe, reached_only_by_name
from ..predict.oracle import is_left_to_chance
from ..predict.pending import entry_for
from ..predict.rows import Row
from ..scenario.case import CaseBuilder
from ..scenario.events import SIGNAL
from ..scenario.gherkin import one_line
from ..scenario.placement import ONE_HOST
from .outlines import Example
from .scenario import ScenarioSteps, count_columns, row_steps, stub_columns
from .short_steps import has_short_steps, short_steps
from .titles.endings import NOTHING_LOST, Ending, ending
from .titles.nouns import agent_noun, listed, signal_noun

_PAIRS_SHOWN = 12
# For each kind of probe: its rule, how its title opens, its block and its tags.
_KINDS = {
    "healthy": ("down", "With <down> down", "The healthy fleet", ("healthy",)),
    "one-down": ("down", "With <down> down", "One agent down", ("n-1",)),
    "two-down": ("down", "With <down> down", "Two agents down", ("n-2",)),
    "signal": ("signals", "After the signal <signal>", "Other kinds of signal", ("signal",)),
    "signal-down": ("signals", "After the signal <signal> with <down> down", "Further branches", ("branch",)),
    "signal-stub": ("signals", "After the signal <signal> with <service> <state>", "Further branches", ("branch",)),
    "twice": ("down", "With <down> down and two signals", "A second signal has a limit of its own", ("limit",)),
    "exception": ("down", "With <down> down", "Exceptions", ()),
    "stub": ("stubs", "With <service> <state>", "Trouble at an outside service", ("stub",)),
    "restart": ("restart", "With <agent> stopped for a while", "Restarts", ("restart",)),
    "signal-restart": ("restart", "After the signal <signal> with <agent> stopped", "Restarts", ("restart",)),
    "correlator-down": ("correlator", "With <down> down", "The correlator down", ("correlator-down",)),
    "group-down": ("all_down", "With the {about} down", "The {about} down", ("all-down",)),
    "inputs-down": ("all_down", "With all that feeds {about} down", "No input for {about}", ("all-down",)),
    "together": ("together", "With <multiplied> running <instances> times", "On one host", ("single-host",)),
    "signal-together": (
        "together",
        "After the signal <signal> with <multiplied> running <instances> times",
        "On one host",
        ("single-host",),
    ),
    "spread": ("spread", "With <multiplied> on <hosts> hosts", "Spread over hosts", ("multi-host",)),
    "one-killed": ("one_killed", "With <agent> killed", "One of a queue group lost", ("queue",)),
    "one-host": ("placement", "On <hosts>", "All together", ("single-host",)),
    "host-each": ("placement", "On <hosts>", "All apart", ("multi-host",)),
    "cut": ("cut", "With the host of <agent> cut off", "Cuts", ("multi-host", "cut-off")),
    "signal-cut": ("cut", "After the signal <signal> with <agent> cut off", "Cuts", ("multi-host", "cut-off")),
}
_REPAIRS = ("restart", "signal-restart", "cut", "signal-cut")


def further_probes(contract: Contract, frontier: list[Probe]) -> list[Probe]:
    """Cases off the frontier that the readable files show too: one host, and a screenful of pairs down."""
    known = {probe.case.id for probe in frontier}
    agents = contract.agents
    names = [probe.about for probe in frontier if probe.kind == "one-down"]
    pairs = sorted(
        combinations(names, 2), key=lambda p: not agents[p[0]].group or agents[p[0]].group != agents[p[1]].group
    )
    probes = [
        Probe("two-down", "", CaseBuilder(contract).take_down(pair).then(SIGNAL)) for pair in pairs[: 2 * _PAIRS_SHOWN]
    ]
    one_host = Probe("one-host", "", CaseBuilder(contract).place(ONE_HOST).then(SIGNAL))
    shown = [one_host, *[probe for probe in probes if probe.case.id not in known][:_PAIRS_SHOWN]]
    return [probe for probe in shown if not is_left_to_chance(contract, probe.case)]


def by_rule(
    contract: Contract, tagged: Iterable[tuple[Probe, tuple[str, ...]]], backend: BackendName | None
) -> dict[str, list[Example]]:
    rules: dict[str, list[Example]] = defaultdict(list)
    is_short, aside = has_short_steps(contract), reached_only_by_name(contract)
    for probe, extra_tags in sorted(tagged, key=lambda pair: list(_KINDS).index(pair[0].kind)):
        rule, name, block, tags = _KINDS[probe.kind]
        scenario = short_steps(contract, probe) if is_short else _tabled_steps(contract, probe)
        if not probe.case.down and probe.kind != "healthy":
            name = name.replace("<down> down", "everything up")
        if probe.kind == "group-down":
            tags = (*tags, probe.about)
        elif probe.kind == "one-down" and (group := contract.agents[probe.about].group):
            block, tags = f"One of the {group} down", (*tags, group)
        name = name.format(about=probe.about)
        example = Example(name, block.format(about=probe.about), (*tags, *extra_tags), scenario)
        if is_short:
            example = replace(example, nouns=_nouns(scenario), ending=_ending(contract, probe, aside))
        elif probe.kind not in _REPAIRS:
            example = replace(example, ending=Ending((scenario.ending,)))
        rules[rule].append(_marked(example, backend))
    return rules


def _ending(contract: Contract, probe: Probe, aside: Container[str]) -> Ending:
    found = ending(contract, probe.arranged)
    if found.wordings[0] == NOTHING_LOST and probe.about in aside and SIGNAL in probe.case.timeline:
        unaffected = f"{signal_noun(contract, '')} is not affected"
        return Ending((unaffected, *found.wordings[1:]), (unaffected,))
    return found


def _tabled_steps(contract: Contract, probe: Probe) -> ScenarioSteps:
    scenario = ScenarioSteps(contract, probe.case)
    if probe.kind in ("healthy", "exception", "twice") or scenario.case.down:
        scenario.say_down(probe.about if probe.kind == "group-down" else "agents")
    scenario.say_arrangement(probe.arranged)
    scenario.say_timeline()
    return scenario


def _nouns(scenario: ScenarioSteps) -> dict[str, str]:
    contract = scenario.contract
    nouns = {} if scenario.case.down else {"<down> down": "everything up"}
    for column, cell in scenario.cells.items():
        if column.name == "signal":
            nouns[f"the signal {column}"] = signal_noun(contract, str(cell))
        elif column.name in ("down", "agent", "multiplied"):
            nouns[str(column)] = listed([agent_noun(contract, each) for each in str(cell).split(", ")])
        elif isinstance(cell, str):
            nouns[str(column)] = cell
    return nouns


def _marked(example: Example, backend: BackendName | None) -> Example:
    """As an exception, or as pending."""
    if exception := example.scenario.exception:
        example = _remarked(example, "exception", f"Exception: {one_line(exception.reason)}")
    entry = entry_for(example.scenario.contract, example.scenario.case, backend)
    if entry is None:
        return example
    where = f" on {entry.backend}" if entry.backend else ""
    return _remarked(example, "pending", f"Pending{where}: {one_line(entry.reason)}")


def _remarked(example: Example, tag: str, remark: str) -> Example:
    remarks = f"{example.remark} {remark}".strip()
    return replace(example, tags=(*example.tags, tag), remark=remarks)


def open_questions(contract: Contract, frontier_ids: set[str]) -> Iterator[Example]:
    """One scenario for each pending entry that has steps of its own."""
    for entry in contract.pending:
        if entry.then:
            scenario = ScenarioSteps(contract, CaseBuilder(contract).take_down(entry.down).then(SIGNAL).build())
            scenario.say_down()
            scenario.say_event(SIGNAL)
            scenario.say_expectations(map(StepHolds, entry.then))
            tags: tuple[str, ...] = ("ci",) if scenario.case.id in frontier_ids else ()
            if entry.backend not in (None, contract.backend):
                tags = (str(entry.backend),)
            yield Example(
                "With <down> down, an open question", f"Pending: {one_line(entry.reason)}", ("pending", *tags), scenario
            )


def row_example(contract: Contract, row: Row, frontier_ids: set[str]) -> Example:
    scenario = row_steps(contract, row)
    running = {name: column for name, column in count_columns(contract).items() if name not in row.down}
    counts = "".join(f", {name} x{column}" for name, column in running.items())
    counts += "".join(f", {name} {column}" for name, column in stub_columns(contract).items())
    hosts = ", on <hosts>" if contract.topology else ""
    signal = ", signal <signal>" if row.signal else ""
    name = f"<down> down{hosts}{counts}{signal}: {scenario.ending}"
    if scenario.case.id in frontier_ids:
        return _marked(Example(name, "On the frontier", (), scenario), None)
    return _marked(Example(name, "Derived", ("matrix-derived",), scenario), None)
