"""`discover --update` from end to end: watch the fleet as if it had no flow, change the text, and try the result."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml.reader import Reader

from ...bus.nats.protocol import subjects
from ...contract import BackendName, Contract
from ...contract.reader import read_document
from ...deployment.backend_pool import backend_named
from ...errors import CannotTell, FleetFailure
from ...fleet.simfleet import SimFleet
from ...load import check_contract
from ...masking import name_secrets
from ...predict.flow import flow_of
from ...predict.frontier import frontier_probes
from ..drafts import data_in, troubles_of
from ..infer.findings import FleetFindings
from ..observe.survey import Survey, UnheardSignal, usual_watch
from ..skeleton import Additions, backend_for, load_skeleton, refuse_passwords
from .contract import ContractUpdate
from .editing import edited


class Update(NamedTuple):
    text: str
    notes: list[str]
    trouble: str | None
    changes: list[str]
    """With none, the text is the file's."""


def update_contract(file: Path, backend: str | None, seconds: float | None, *, printed: bool = False) -> Update:
    written = load_skeleton(file, Additions())
    if printed:
        refuse_passwords(written)
    chosen = backend_named(backend or written.backend)
    if not backend and written.obstacle(chosen):
        chosen = backend_for(written, None)
    members = (name for name, agent in written.agents.items() if not agent.bystander)
    watched = frozenset(name for name in members if written.program(name, chosen) != "stand_in")
    additions = Additions(forgotten=watched)
    survey = _survey_for_update(written, chosen, seconds or usual_watch(chosen), additions)
    raw = file.read_bytes()
    source = raw.decode(Reader(raw).encoding or "utf-8").removeprefix("\ufeff")
    if troubles := survey.troubles():  # an agent that raises leaves out what it should do, and that is no change
        return Update(
            name_secrets(source), ["nothing was changed, since that takes a healthy fleet"], "\n".join(troubles), []
        )
    update = ContractUpdate(FleetFindings(survey), written, read_document(file).data, additions)
    newline = next((each for each in ("\r\n", "\r") if each in source), "\n")
    lines = source.replace(newline, "\n").removesuffix("\n") + "\n"
    text, changes = edited(lines, update.data, data_in)
    text = text.replace("\n", newline) if changes else source
    contract, problems = check_contract(file, update.data)
    troubles = [problem.describe(Path("the updated contract")) for problem in problems]
    if contract and not troubles:
        troubles = list(troubles_of(contract, chosen)) or list(_troubles_of_instances(contract, chosen))
    return Update(name_secrets(text), update.notes, "\n".join(troubles) or None, changes)


def _survey_for_update(written: Contract, backend: BackendName, seconds: float, additions: Additions) -> Survey:
    """A signal that nobody hears has moved, if there is just one subscription that the contract does not know."""
    try:
        return Survey(load_skeleton(written.file, additions), backend, seconds)
    except UnheardSignal as error:
        flow = flow_of(written)
        known = [*flow.subjects, *flow.served, *flow.ignored, *additions.subjects.values()]
        unknown = [pattern for pattern in error.heard if not any(subjects.overlap(pattern, each) for each in known)]
        if len(unknown) != 1 or subjects.has_wildcard(unknown[0]):
            error.details.append("Change its subject in the contract, and run `discover --update` again.")
            raise
        additions.subjects[error.subject] = unknown[0]
    return _survey_for_update(written, backend, seconds, additions)


def _troubles_of_instances(contract: Contract, backend: BackendName) -> Iterator[str]:
    """Whether instances share a queue group shows only where several run."""
    for probe in frontier_probes(contract):
        if probe.kind == "together":
            try:
                with SimFleet(contract, probe.case, backend=backend) as fleet:
                    fleet.signal()
                    fleet.verify()
            except (FleetFailure, CannotTell) as error:
                yield str(error)
