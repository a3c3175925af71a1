"""junit.xml. It is red whenever the verdict is not `pass`."""

from xml.etree import ElementTree as ET

from ..results import CheckResult, Metric, Run
from .text import explain, headline, printable, summary

TAGS = {"fail": "failure", "unknown": "error", "blocked": "skipped", "skipped": "skipped"}


def render_junit(run: Run) -> str:
    root = ET.Element("testsuites", name="seatrial")
    suite = _add(root, "testsuite", name=f"seatrial.{run.target}", timestamp=f"{run.started:%Y-%m-%dT%H:%M:%S}")
    facts = {"run_id": run.run_id, "verdict": run.verdict, "target": run.target, "level": run.level}
    facts |= {"device": run.device or "", "nodes": ",".join(run.nodes), "left_out": ",".join(run.left_out)}
    _add_properties(suite, list(facts.items()))
    for check in run.checks:
        _add_case(suite, check)
    if run.verdict != "pass" and not any(check.status in ("fail", "unknown") for check in run.checks):
        case = _add(suite, "testcase", classname="seatrial", name="verdict", time="0")
        _add(case, "error", summary(run), message=f"The verdict is {run.verdict}.", type=run.verdict)
    _add(suite, "system-out", summary(run))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{run.seconds:.3f}")
    ET.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ET.tostring(root, encoding="unicode") + "\n"


def _add_case(suite: ET.Element, check: CheckResult) -> None:
    case = _add(suite, "testcase", classname=check.id.partition(".")[0], name=check.id, time=f"{check.seconds:.3f}")
    _add_properties(case, [("status", check.status), *map(_as_property, check.metrics)])
    if tag := TAGS.get(check.status):
        message = headline(check.findings[0]) if check.findings else f"{check.status}: {check.reason}"
        _add(case, tag, explain(check), message=message, type=check.status)
    elif check.findings or check.notes:
        _add(case, "system-out", "\n".join([explain(check), *check.notes]).strip())


def _as_property(metric: Metric) -> tuple[str, str]:
    name = ".".join(filter(None, [metric.name, metric.node, *metric.labels.values()]))
    return name, f"{metric.value:g} {metric.unit}"


def _add_properties(parent: ET.Element, pairs: list[tuple[str, str]]) -> None:
    properties = _add(parent, "properties")
    for name, value in pairs:
        _add(properties, "property", name=name, value=value.strip())


def _add(parent: ET.Element, tag: str, text: str | None = None, /, **attributes: str) -> ET.Element:
    element = ET.SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
    element.text = text and printable(text)
    return element
