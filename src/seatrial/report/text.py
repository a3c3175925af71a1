"""Results in plain words, for the terminal and for JUnit."""

import re
from collections import Counter
from collections.abc import Sequence

from ..results import CheckResult, Finding, Run

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the characters that would steer a terminal or break XML."""
    return _UNPRINTABLE.sub("\ufffd", text)


def names(items: Sequence[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def headline(finding: Finding) -> str:
    where = f" on {names(finding.nodes)}" if finding.nodes else ""
    doubt = " (suspected)" if finding.confidence == "suspected" else ""
    return f"{finding.cause}{where}{doubt}: {finding.message}"


def describe(finding: Finding) -> str:
    lines = [headline(finding)]
    if finding.involved:
        lines.append(f"  involved: {names(finding.involved)}")
    if finding.excerpt:
        lines.append(f"  > {finding.excerpt}")
    if finding.evidence:
        lines.append(f"  evidence: {names(finding.evidence, 3)}")
    lines += [f"  led to {headline(consequence)}" for consequence in finding.consequences]
    return "\n".join([*lines, f"  next: {finding.action}"])


def explain(check: CheckResult) -> str:
    reason = [f"{check.status}: {check.reason}"] if check.reason else []
    return printable("\n".join(reason + [describe(finding) for finding in check.findings]))


def summary(run: Run) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(c.status for c in run.checks).items())
    device = f" on {run.device}" if run.device else ""
    rows = [
        ("Verdict", f"{run.verdict.upper()} ({counts}) in {run.seconds:.0f} s"),
        ("Covered", f"{run.target}{device}: {names(run.nodes) or 'no node'}"),
        ("Not checked", names([f"{node} ({why})" for node, why in run.not_checked.items()])),
        ("Set aside", names([f"{node} ({why})" for node, why in run.out_of_scope.items()])),
        ("Left out", names(run.left_out)),
        *(("Note", note) for note in run.notes),
    ]
    root = next(iter(run.all_findings()), None)
    if run.verdict != "pass" and (root is None or (root.severity == "warn" and not run.strict)):
        rows += zip(("Root cause", "Next"), why_unproven(run), strict=True)
    elif root:
        rows += [("Warning" if run.verdict == "pass" else "Root cause", headline(root)), ("Next", root.action)]
    return printable("\n".join(f"{label + ':':<13}{text}" for label, text in rows if text))


def why_unproven(run: Run) -> tuple[str, str]:
    """The reason and the next action, where no finding explains a verdict that is not `pass`."""
    if run.not_checked:
        return f"{len(run.not_checked)} node(s) could not be checked.", "Wait for them, or use --idle-only or --nodes."
    for check in run.checks:
        if check.status == "blocked":
            return f"{check.id} is blocked: {check.reason}.", "Give the run more usable nodes, or leave the check out."
        if check.status == "unknown":
            return f"{check.id}: {check.reason}.", "Run again, to the end."
    if not run.finished:
        return "The run has not finished.", "Wait for it. If it was killed, run again."
    return "Every check was skipped.", "Select a check that applies to this target."
