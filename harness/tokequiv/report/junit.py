"""junit.xml: a suite for each candidate, with a test for each check and for each finding."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tokequiv.report import facts
from tokequiv.report.escape import one_line, plain
from tokequiv.report.model import Report
from tokequiv.report.terminal import render_finding

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(report: Report) -> str:
    """XML cannot hold NUL even as a character reference, so all text is escaped as for a terminal."""
    root = Element("testsuites", name="tokequiv", time=f"{report.seconds:.3f}")
    suites: dict[str, Element] = {}

    def add(suite: str, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
        suite = one_line(f"tokequiv.{suite}")
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=suite)
        case = SubElement(suites[suite], "testcase", classname=suite, name=one_line(name))
        if outcome:
            attributes = {} if outcome == "system-out" else {"message": one_line(message)}
            SubElement(case, outcome, attributes).text = plain(text or message)

    findings = {(finding.id, finding.candidate): finding for finding in report.findings}
    for check in report.checks:
        met = [findings[key] for each in check.findings if (key := (each, check.candidate)) in findings]
        causes = [finding.cause for finding in met if facts.is_failing(finding, report)]
        if causes or (check.status == "differ" and not met):
            add(check.candidate, check.name, "failure", " ".join(causes) or "The tokenizers differ.")
        elif check.status == "differ":
            add(check.candidate, check.name, "skipped", "It met accepted differences only.")
        elif check.reason or check.status == "not-checked":
            outcome = "skipped" if check.status == "not-checked" else "system-out"
            add(check.candidate, check.name, outcome, f"Not checked: {check.reason or 'it did not run'}")
        else:
            add(check.candidate, check.name)
    for finding in report.findings:
        failing = facts.is_failing(finding, report)
        outcome = "failure" if failing else "skipped" if finding.status == "accepted" else "system-out"
        add(
            finding.candidate,
            f"finding {finding.id}",
            outcome,
            finding.cause,
            render_finding(finding, report),
        )
    for entry in report.stale:
        outcome = "failure" if report.strict else "skipped"
        add(entry.candidate, f"stale entry {entry.id}", outcome, f"It no longer differs: {entry.cause}")
    errors = report.errors or ([facts.headline(report)] if report.verdict == "incomplete" else [])
    for number, error in enumerate(errors, 1):
        add("run", f"error {number}", "error", error)

    for element in (root, *suites.values()):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # the junit-10 schema has it on suites only
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
