"""Checks across keys: names that must exist, keys that need each other, files and placeholders."""

import re
from collections.abc import Collection, Iterator
from os.path import isdir
from typing import Any

from ...bus.nats.protocol import subjects
from .. import placeholders
from ..keys.agent import Agent
from ..keys.bus import check_bus
from ..keys.claims import HISTORY_TABLES
from ..keys.fleet import Contract
from ..problems import Problem, Where, did_you_mean
from .edges import check_members, check_signals, check_surroundings, signal_places
from .handlers import check_exceptions, check_handlers, check_known, check_whole_flow
from .journeys import check_earlier, check_journeys
from .previous import check_previous
from .stores import check_store_placeholder, check_stores, store_templates

_TAGS = ("ci", "matrix", "pending", "chaos", "wip", "process", "in-process", "docker", "backend-copy")


def check_meaning(contract: Contract, declared: Collection[str]) -> Iterator[Problem]:
    """`declared` has every agent in the file, also those left out of `contract` for a mistake of their own."""
    for name, agent in contract.agents.items():
        yield from _agent(contract, name, agent, declared)
        yield from check_handlers(contract, name, agent, declared)
    yield from check_whole_flow(contract)
    for index, entry in enumerate(contract.pending):
        yield from check_known(("pending", index, "down"), entry.down, [*declared, *contract.stubs])
    for name, signal in contract.signals.items():
        yield from check_known(("signals", name, "dropped_by"), signal.dropped_by, declared)
    yield from check_exceptions(contract, declared)
    yield from _promises(contract)
    yield from check_bus(contract.bus, [(name, subject) for name, a in contract.agents.items() for subject in a.served])
    yield from _database(contract)
    yield from check_signals(contract, declared)
    yield from check_journeys(contract)
    yield from check_surroundings(contract)
    yield from check_previous(contract, declared)
    yield from _files(contract)
    yield from _placeholders(contract)


def _agent(contract: Contract, name: str, agent: Agent, declared: Collection[str]) -> Iterator[Problem]:
    where = ("agents", name)
    if name == "agents":
        yield Problem(where, '"agents" means the whole fleet in steps; wanted another name')
    if (numbered := re.fullmatch(r"(.+)-[1-9]\d*", name)) and numbered[1] in declared:
        yield Problem(where, f'"{name}" is also the name of an instance of {numbered[1]}; wanted another name')
    if agent.group == "agents":
        yield Problem((*where, "group"), '"agents" always means the whole fleet; wanted another plural noun')
    if agent.group in _TAGS:
        yield Problem((*where, "group"), f'"{agent.group}" is a tag with a meaning of its own; wanted another noun')
    if len(set(agent.instances)) < len(agent.instances):
        yield Problem((*where, "instances"), f"got {list(agent.instances)}, wanted each count once")
    if agent.durable and not contract.bus.jetstream:
        yield Problem((*where, "durable"), "a durable agent needs bus.jetstream: true", missing="jetstream")
    if agent.durable and max(agent.instances) > 1 and not agent.queue:
        yield Problem((*where, "durable"), "several instances of a durable agent share its consumer; add queue: true")
    consumed = [entry for keys in agent.all_handlers for entry in keys.consumes]
    for pattern in agent.durable if consumed and isinstance(agent.durable, tuple) else ():
        if not any(subjects.overlap(pattern, entry) for entry in consumed):
            yield Problem((*where, "durable"), f'it does not consume "{pattern}"; {did_you_mean(pattern, consumed)}')
        elif agent.stand_in:
            yield Problem((*where, "durable"), "a stand-in reads all its inputs in one way; wanted true or false")
    if agent.shared_state and not agent.queue:
        message = "only the instances of a queue group can act as one; add queue: true"
        yield Problem((*where, "shared_state"), message, missing="queue")
    if agent.bystander and agent.survives:
        yield Problem((*where, "survives"), "a bystander has no part in the flow, so no trouble can be aimed at it")
    services = [*contract.stubs, *contract.agents, *contract.stores]
    for index, service in enumerate(agent.gives_up_on):
        if service not in services:
            message = f'unknown stub, agent or store "{service}"; {did_you_mean(service, services)}'
            yield Problem((*where, "gives_up_on", index), message)
    if agent.service and not contract.docker:
        message = f'"{agent.service}" needs a docker section that names the compose files'
        yield Problem((*where, "service"), message, missing="docker")
    if len(agent.command) == 1 and " " in (program := agent.command[0]) and not set(program) & set("/{"):
        yield Problem(
            (*where, "command"), f'got "{program}", wanted a list of arguments: [{", ".join(program.split())}]'
        )
    if agent.stand_in and not agent.stand_in.origin and any(h.remembers for h in agent.all_handlers):
        message = (
            'with any, all, after or limit, a stand-in must tell origins apart; add origin: "{{ input.<shared id> }}"'
        )
        yield Problem((*where, "stand_in"), message)
    if agent.stand_in and any(keys.retries for keys in agent.all_handlers):
        yield Problem((*where, "stand_in"), "a stand-in does not retry; wanted no retries, or no stand_in")
    if agent.stand_in and not agent.stand_in.drops and any(name in s.dropped_by for s in contract.signals.values()):
        message = 'a stand-in in dropped_by must tell which inputs to drop; add drops: "{{ <a test on input> }}"'
        yield Problem((*where, "stand_in"), message)


def _promises(contract: Contract) -> Iterator[Problem]:
    promises = contract.promises
    for sentence in promises.always.keys() & promises.when_healthy.keys():
        yield Problem(("promises", "when_healthy", sentence), "this sentence stands under always too; wanted it once")
    for store in contract.stores.values() if promises.all or promises.sometimes else ():
        for query in store.query_names:
            if query.lower() in HISTORY_TABLES:
                message = f'in a promise, "{query}" is what the harness saw; wanted another name for this query'
                yield Problem((*store.where, "queries", query), message)


def _database(contract: Contract) -> Iterator[Problem]:
    docker = contract.docker
    yield from check_stores(contract)
    if docker and docker.data_dir and docker.database and not contract.stores_in_volume:
        yield Problem(("docker", "database"), "both data_dir and database are given; wanted one of them")
    for label, columns in contract.labels.items():
        if not columns or not all(columns.values()):
            yield Problem(("labels", label), "an empty test; wanted columns, each with the values that count")


def _files(contract: Contract) -> Iterator[Problem]:
    for index, folder in enumerate(contract.pythonpath):
        if not isdir(contract.folder / folder):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            yield Problem(("pythonpath", index), f'there is no folder "{folder}" beside the contract')


def _placeholders(contract: Contract) -> Iterator[Problem]:
    uses: list[tuple[Where, Any, tuple[str, ...]]] = [(("env",), contract.env, placeholders.AGENT)]
    uses.append((("previous", "env"), contract.previous.env, placeholders.AGENT))
    uses.append((("previous", "git"), contract.previous.git, ("env",)))
    for store in contract.stores.values():
        uses += store_templates(store)
    for where, signal, _ in signal_places(contract):
        texts = {key: getattr(signal, key) for key in ("payload", "headers", "http")}
        uses.append((where, texts, placeholders.SIGNAL))
        uses.append(((*where, "command"), signal.command, (*placeholders.SIGNAL, "payload")))
    for name, stub in contract.stubs.items():
        for line, route in stub.routes.items():
            uses.append((("stubs", name, "routes", line), route.model_dump(by_alias=True), placeholders.STUB))
    for name, agent in contract.agents.items():
        uses.append((("agents", name), {"env": agent.env, "command": agent.command}, placeholders.AGENT))
        uses.append((("agents", name, "workdir"), agent.workdir, placeholders.AGENT))
        uses.append((("agents", name, "probe"), agent.probe, ("python", "contract_dir", "env", "agent")))
        if agent.previous:
            uses.append((("agents", name, "previous"), agent.previous.model_dump(), placeholders.AGENT))
        if agent.stand_in:
            uses.append((("agents", name, "stand_in"), agent.stand_in.model_dump(), placeholders.STAND_IN))
    for where, value, known in uses:
        for place, text in _strings(where, value):
            yield from _template(contract, place, text, known)


def _template(contract: Contract, where: Where, text: str, known: tuple[str, ...]) -> Iterator[Problem]:
    try:
        names = placeholders.names_in(text)
        placeholders.check_cost(text)
    except placeholders.PlaceholderError as error:
        yield Problem(where, str(error))
        return
    for name in sorted(names):
        if name not in known:
            yield Problem(where, f'unknown placeholder "{name}"; {did_you_mean(name, known)}')
        elif name == "window" and not contract.window:
            yield Problem(where, 'the placeholder "window" needs a handler with a window', missing="window")
        elif name == "llm_url" and not contract.llm:
            yield Problem(where, 'the placeholder "llm_url" needs an llm section', missing="llm")
        elif name == "earlier":
            yield from check_earlier(contract, where, text)
        elif name in ("db", "db_url", "db_path"):
            yield from check_store_placeholder(contract, where, name, text)
        else:
            yield from check_members(contract, where, name, placeholders.used_in([text])[name])


def _strings(where: Where, value: Any) -> Iterator[tuple[Where, str]]:
    if isinstance(value, str):
        yield where, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings((*where, key), item)
