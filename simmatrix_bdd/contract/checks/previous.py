"""Checks of `previous`, and of the claim that needs it."""

from collections.abc import Collection, Iterator
from os.path import isdir

from ..keys.fleet import Contract
from ..problems import Problem, Where
from .handlers import check_known

_FORMS = "previous: {git: origin/main}, or {pythonpath: FOLDER}, or {env: {NAME: value}}"


def check_previous(contract: Contract, declared: Collection[str]) -> Iterator[Problem]:
    previous = contract.previous
    if previous.git and previous.pythonpath:
        yield Problem(("previous", "pythonpath"), "both git and pythonpath say where the code is; wanted one of them")
    if previous.pythonpath and len(previous.pythonpath) != len(contract.pythonpath):
        present = ", ".join(contract.pythonpath)
        yield Problem(("previous", "pythonpath"), f"wanted one folder for each of pythonpath, in its order: {present}")
    for index, folder in enumerate(previous.pythonpath):
        if not isdir(contract.folder / folder):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            yield Problem(("previous", "pythonpath", index), f'there is no folder "{folder}" beside the contract')
    yield from check_known(("previous", "order"), previous.order, declared)
    if len(set(previous.order)) < len(previous.order):
        yield Problem(("previous", "order"), f"got [{', '.join(previous.order)}], wanted each agent once")
    for name, agent in contract.agents.items():
        if agent.previous and not agent.previous.model_fields_set:
            yield Problem(("agents", name, "previous"), "it is empty; wanted python, command, service or env")
        if agent.previous and agent.previous.service and not agent.service:
            message = f"{name} has no service that could take over from this one"
            yield Problem(("agents", name, "previous", "service"), message, missing="service")
    for where in () if contract.has_previous else _needing_it(contract):
        yield Problem(where, f"there is no version to upgrade from; add {_FORMS}", missing="previous")


def _needing_it(contract: Contract) -> Iterator[Where]:
    if contract.previous.order:
        yield "previous", "order"
    if "upgrades" in contract.survives:
        yield ("survives",)
    yield from (("agents", name, "survives") for name, agent in contract.agents.items() if "upgrades" in agent.survives)
