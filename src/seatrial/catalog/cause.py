"""The causes that a finding can name, read from causes/*.yaml."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict

from ..results import Confidence, Finding, Severity


class Cause(BaseModel):
    model_config = ConfigDict(extra="forbid")

    summary: str
    action: str
    severity: Severity = "fail"


@cache
def causes() -> dict[str, Cause]:
    return {
        name: Cause.model_validate(entry)
        for path in sorted(Path(__file__).with_name("causes").glob("*.yaml"))
        for name, entry in yaml.safe_load(path.read_bytes()).items()
    }


def finding(
    cause: str,
    message: str,
    *,
    nodes: Iterable[str] = (),
    involved: Iterable[str] = (),
    evidence: Iterable[str] = (),
    excerpt: str | None = None,
    severity: Severity | None = None,
    confidence: Confidence = "proven",
    action: str | None = None,
) -> Finding:
    """A finding whose severity and action, unless given, are the catalog's."""
    entry = causes()[cause]
    return Finding(
        cause=cause,
        severity=severity or entry.severity,
        confidence=confidence,
        nodes=sorted(set(nodes)),
        involved=sorted(set(involved)),
        message=message,
        action=action or entry.action,
        evidence=list(evidence),
        excerpt=excerpt,
    )
