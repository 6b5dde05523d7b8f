"""`simmatrix discover` from end to end: watch, infer, complete, try the result, and try the claims."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..contract import BackendName, Contract
from ..errors import CannotTell
from ..history.output.tracebacks import tracebacks_in
from ..masking import name_secrets
from .claims import ClaimTrials, Verdict, tried_agents
from .completion import Completion
from .drafts import checked, troubles_of
from .infer.findings import FleetFindings
from .observe.survey import Survey, logged_tracebacks, usual_watch
from .skeleton import Additions, backend_for, load_skeleton, refuse_passwords
from .survives import Survives


class Discovery(NamedTuple):
    text: str
    notes: list[str]
    trouble: str | None
    """Why the fleet is not healthy, or does not pass the completed contract."""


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
        refuse_passwords(skeleton)
    chosen = backend_for(skeleton, backend)
    if chosen != skeleton.backend and not backend:
        progress(f"Watching the fleet on {chosen}, which takes minutes. --backend chooses another.")
    survey = _survey(skeleton, chosen, seconds or usual_watch(chosen), additions)
    findings = FleetFindings(survey)
    completion = Completion(findings, additions)
    text = completion.text()
    notes = list(dict.fromkeys([*findings.notes, *_notes_on_stores(findings, additions)]))
    contract = checked(file, text, [*notes, *survey.troubles()])
    troubles = survey.troubles() or list(troubles_of(contract, chosen))
    if claims and troubles:
        notes.append("no claim was tried, since that takes a healthy fleet to compare with")
    elif claims:
        tried_on = chosen if backend or not _passes_in_process(contract, chosen) else "in-process"
        survives = Survives(contract, tried_on, _verdicts(contract, text, tried_on, progress))
        completion.add_claims(*survives.lists())
        text = completion.text() + survives.comments()
        notes += survives.notes()
        troubles = survives.troubles()
        checked(file, text, notes)
    return Discovery(name_secrets(text), notes, "\n".join(troubles) or None)


def _passes_in_process(contract: Contract, passed_on: BackendName) -> bool:
    """Only running shows whether an agent does what in-process refuses."""
    if passed_on == "in-process":
        return True
    if any(contract.program(name, "in-process") == "stand_in" for name in tried_agents(contract)):
        return False
    return not contract.obstacle("in-process") and not any(troubles_of(contract, "in-process"))


def _verdicts(contract: Contract, text: str, backend: BackendName, progress: Callable[[str], None]) -> list[Verdict]:
    total = len(tried_agents(contract)) * len(contract.possible_claims)
    slow = "" if backend == "in-process" else " Each point starts a fresh fleet, so this takes minutes."
    progress(f"Trying {total} claims on {backend}.{slow} --no-claims leaves them out.")
    trials = ClaimTrials(contract, backend, lambda keys: checked(contract.file, text, [], keys))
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
