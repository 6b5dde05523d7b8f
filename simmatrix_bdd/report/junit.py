"""junit.xml: a testcase for each scenario and each validator, written without holding them all."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from ..history.output.text import printable
from .findings import Findings
from .results import JUNIT, Result, full_name

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def write_junit(findings: Findings) -> None:
    fleet, seconds = findings.manifest.fleet["name"], findings.manifest.seconds
    counts = findings.counts + Counter(outcome for outcome, _ in findings.on_the_whole)
    totals = (
        f'tests="{counts.total()}" failures="{counts["failed"]}" errors="{counts["error"]}" '
        f'skipped="{counts["skipped"]}" time="{seconds:.3f}"'
    )
    with (findings.folder.path / JUNIT).open("w", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="simmatrix" {totals}>\n')
        file.write(f"<testsuite name={quoteattr(fleet)} {totals}>\n")
        file.writelines(map(_testcase, findings.all_results()))
        file.write("</testsuite>\n</testsuites>\n")


def _name(result: Result) -> str:
    """CI systems merge testcases of one name, so each gets its place."""
    if "line" in result:
        return f"{full_name(result)} [line {result['line']}]"
    return f"{full_name(result)} [row {result['row']}]" if "row" in result else full_name(result)


def _testcase(result: Result) -> str:
    feature, name = printable(result["feature"]), printable(_name(result))
    case = Element("testcase", classname=feature, name=name, time=f"{result['seconds']:.3f}")
    if result["outcome"] in _ELEMENTS:
        text = printable(result.get("message", ""))
        SubElement(case, _ELEMENTS[result["outcome"]], message=text.partition("\n")[0]).text = text
    return tostring(case, encoding="unicode") + "\n"
