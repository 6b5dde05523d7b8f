"""The end of a run or a merge: what only the whole can show, the reports, and the exit code."""

from pathlib import Path

from ..load import load_contract
from ..report.allure import write_allure
from ..report.findings import Findings
from ..report.html.page import write_page
from ..report.junit import write_junit
from ..report.record import Record
from ..report.results import ALLURE, JUNIT, PAGE, RESULTS, Folder, case_of
from ..report.summary import summary
from ..steps.running.pending import no_longer_pending
from ..steps.running.registry import use_fleet_names
from .settings import Settings


def pending_complaints(folder: Folder, contract_file: Path | None) -> list[str]:
    if not any(b'"pending":' in line and b'"outcome":"passed"' in line for line in folder.lines()):
        return []
    contract = load_contract(contract_file)
    use_fleet_names(frozenset({"agents", *contract.agents, *contract.groups, *contract.stubs}))
    records = (
        (Record(result["backend"], 0, case_of(result), pending=result["pending"]), result["outcome"] == "passed")
        for result in folder.results()
        if "pending" in result
    )
    language = Settings(str(contract.file)).behave(contract).lang
    return list(no_longer_pending(contract, records, language))


def conclude(findings: Findings, *, allure: bool) -> int:
    folder = findings.folder
    with folder.writing_whole(JUNIT):
        write_junit(findings)
    with folder.writing_whole(PAGE):
        write_page(findings)
    written = f"{PAGE}, {RESULTS}, {JUNIT}"
    if allure:
        write_allure(findings)
        written += f", {ALLURE}/"
    print("", *summary(findings), f"\nIn {folder.path}: {written}", sep="\n")
    return findings.exit_code
