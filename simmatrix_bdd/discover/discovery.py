"""`simmatrix discover` from end to end: watch, infer, complete, try the result, and try the claims."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml.reader import Reader

from ..bus.nats.protocol import subjects
from ..checks.promises import check_promise_sql
from ..contract import BackendName, Contract
from ..contract.keys.claims import CLAIMS
from ..contract.reader import read_document
from ..deployment.backend_pool import backend_named
from ..errors import CannotTell, FleetFailure
from ..fleet.simfleet import SimFleet
from ..history.output.text import printable
from ..history.output.tracebacks import tracebacks_in
from ..load import check_contract
from ..masking import name_secrets
from ..predict.flow import flow_of
from ..predict.frontier import frontier_probes
from .claims import ClaimTrials, Verdict, tried_agents
from .completion import Completion
from .infer.findings import FleetFindings
from .observe.survey import Survey, UnheardSignal, logged_tracebacks
from .skeleton import Additions, load_skeleton
from .survives import Survives
from .update.contract import ContractUpdate
from .update.editing import edited


class Discovery(NamedTuple):
    text: str
    notes: list[str]
    trouble: str | None
    """Why the fleet is not healthy, or does not pass the completed contract."""
    changes: tuple[str, ...] = ()
    """Those that an update made."""


def discover_contract(
    file: Path,
    backend: str | None,
    seconds: float | None,
    *,
    printed: bool = False,
    claims: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> Discovery:
    additions = Additions()
    skeleton = load_skeleton(file, additions)
    if printed:
        _refuse_passwords(skeleton)
    chosen = _backend_for(skeleton, backend)
    survey = _survey(skeleton, chosen, seconds or _usual_watch(chosen), additions)
    findings = FleetFindings(survey)
    completion = Completion(findings, additions)
    text = completion.text()
    notes = list(dict.fromkeys([*findings.notes, *_notes_on_stores(findings, additions)]))
    contract = _checked(file, text, [*notes, *survey.troubles()])
    troubles = survey.troubles() or list(_troubles(contract, chosen))
    if claims and troubles:
        notes.append("no claim was tried, since that takes a healthy fleet to compare with")
    elif claims:
        tried_on = chosen if backend or not _passes_in_process(contract, chosen) else "in-process"
        survives = Survives(contract, tried_on, _verdicts(contract, text, tried_on, progress))
        completion.add_claims(*survives.lists())
        text = completion.text() + survives.comments()
        notes += survives.notes()
        troubles = survives.troubles()
        _checked(file, text, notes)
    return Discovery(name_secrets(text), notes, "\n".join(troubles) or None)


def update_contract(file: Path, backend: str | None, seconds: float | None, *, printed: bool = False) -> Discovery:
    """`changes` are empty if the contract is still true, and the text is then the file's."""
    written = load_skeleton(file, Additions())
    if printed:
        _refuse_passwords(written)
    chosen = backend_named(backend or written.backend)
    if not backend and written.obstacle(chosen):
        chosen = _backend_for(written, None)
    members = (name for name, agent in written.agents.items() if not agent.bystander)
    watched = frozenset(name for name in members if written.program(name, chosen) != "stand_in")
    additions = Additions(forgotten=watched)
    survey = _survey_for_update(written, chosen, seconds or _usual_watch(chosen), additions)
    raw = file.read_bytes()
    source = raw.decode(Reader(raw).encoding or "utf-8").removeprefix("\ufeff")
    if troubles := survey.troubles():  # an agent that raises leaves out what it should do, and that is no change
        return Discovery(
            name_secrets(source), ["nothing was changed, since that takes a healthy fleet"], "\n".join(troubles)
        )
    update = ContractUpdate(FleetFindings(survey), written, read_document(file).data, additions)
    lines = source.replace("\r\n", "\n").removesuffix("\n") + "\n"
    text, changes = edited(lines, update.data, _data_in)
    text = text.replace("\n", "\r\n" if "\r\n" in source else "\n") if changes else source
    contract, problems = check_contract(file, update.data)
    troubles = [problem.describe(Path("the updated contract")) for problem in problems]
    if contract and not troubles:
        troubles = list(_troubles(contract, chosen)) or list(_troubles_of_instances(contract, chosen))
    return Discovery(name_secrets(text), update.notes, "\n".join(troubles) or None, tuple(changes))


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


def _refuse_passwords(contract: Contract) -> None:
    for store in contract.stores.values():
        literal = re.sub(r"\{\{.*?\}\}", "", store.keys.server or "")
        if printable(literal) != literal:
            advice = "Use {{ env.NAME }}, or --out"
            raise CannotTell(f"{store.key('server')} holds a password, which would be printed. {advice}")


def _backend_for(skeleton: Contract, asked: str | None) -> BackendName:
    chosen = backend_named(asked or skeleton.backend)
    if not asked and "backend" not in skeleton.model_fields_set and not skeleton.is_meant_for(chosen):
        return "docker" if skeleton.docker and skeleton.obstacle("process") else "process"
    return chosen


def _usual_watch(backend: BackendName) -> float:
    return 60 if backend == "in-process" else 3


def _passes_in_process(contract: Contract, passed_on: BackendName) -> bool:
    """Only running shows whether an agent does what in-process refuses."""
    if passed_on == "in-process":
        return True
    if any(contract.program(name, "in-process") == "stand_in" for name in tried_agents(contract)):
        return False
    return not contract.obstacle("in-process") and not any(_troubles(contract, "in-process"))


def _verdicts(contract: Contract, text: str, backend: BackendName, progress: Callable[[str], None]) -> list[Verdict]:
    total = len(tried_agents(contract)) * len(CLAIMS)
    slow = "" if backend == "in-process" else " Each point starts a fresh fleet, so this takes minutes."
    progress(f"Trying {total} claims on {backend}.{slow} --no-claims leaves them out.")
    trials = ClaimTrials(contract, backend, lambda keys: _checked(contract.file, text, [], keys))
    verdicts = []
    for number, verdict in enumerate(trials.verdicts(), 1):
        progress(f"  {number}/{total} {verdict.agent}, {verdict.claim}: {verdict.outcome}")
        verdicts.append(verdict)
    return verdicts


def _survey(skeleton: Contract, backend: BackendName, seconds: float, additions: Additions) -> Survey:
    """Again with whatever the skeleton turns out to lack."""
    try:
        survey = Survey(skeleton, backend, seconds)
    except CannotTell as error:
        if not (any(tracebacks_in(str(error))) and (asked := _as_request(skeleton, backend, seconds))):
            raise
        survey = asked
    if logged_tracebacks(survey.outputs):
        survey = _as_request(survey.contract, backend, seconds) or survey
    additions.request = survey.contract.signal.request and not skeleton.signal.request
    if survey.strays:
        additions.stores = survey.strays
        survey = Survey(load_skeleton(skeleton.file, additions), backend, seconds)
    return survey


def _as_request(skeleton: Contract, backend: BackendName, seconds: float) -> Survey | None:
    """If that is all that was wrong: an agent cannot answer a signal that has no reply subject."""
    if not skeleton.signal.subject or "request" in skeleton.signal.model_fields_set:
        return None
    try:
        survey = Survey(load_skeleton(skeleton.file, Additions(request=True)), backend, seconds)
    except CannotTell:
        return None
    answer = survey.rounds[""].answer
    return survey if answer and answer.accepted and not logged_tracebacks(survey.outputs) else None


def _notes_on_stores(findings: FleetFindings, additions: Additions) -> Iterator[str]:
    for name, keys in additions.stores.items():
        what = f"the bucket {keys['kv']}" if "kv" in keys else f"the SQLite file {keys['file']}"
        fate = f"It is added as databases.{name}" if name in findings.queries else "Nothing in it is checked"
        yield f"the fleet writes to {what}, which the skeleton does not name. {fate}"
    for file in findings.survey.shared_files:
        advice = 'Give its agent a path under {{ case_dir }}, or workdir: "{{ case_dir }}"'
        yield f"the fleet writes to {file} beside the contract, which all cases would share, unchecked. {advice}"


def _data_in(text: str) -> Any:
    with tempfile.TemporaryDirectory(prefix="simmatrix-discover-") as folder:
        draft = Path(folder, "the draft")
        draft.write_text(text, encoding="utf-8")
        return read_document(draft).data


def _checked(file: Path, text: str, notes: list[str], changed: dict[str, Any] | None = None) -> Contract:
    contract, problems = check_contract(file, _data_in(text) | (changed or {}))
    if contract is None or problems:
        lines = [problem.describe(Path("the draft")) for problem in problems] + [f"note: {note}" for note in notes]
        raise CannotTell("\n".join(["What was seen makes no valid contract, so none is proposed:", *lines]))
    check_promise_sql(contract)
    return contract


def _troubles(contract: Contract, backend: BackendName) -> Iterator[str]:
    for name in ("", *contract.signals):
        try:
            with SimFleet(contract, backend=backend) as fleet:
                fleet.signal(name)
                fleet.verify()
                yield from logged_tracebacks(fleet.deployment.outputs())
        except (FleetFailure, CannotTell) as error:
            yield f"After the signal {name}: {error}" if name else str(error)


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
