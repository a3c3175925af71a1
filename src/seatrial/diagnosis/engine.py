"""Judges each process's network, and reports errors."""

import re
from collections.abc import Iterable

from ..catalog import finding
from ..results import Fabric, Finding, Verdict
from .model import Diagnosis, Network, Process, Transport
from .source import Source

_RECORD = re.compile(r"([\w.-]+):(\d+):\d+ \[\d+\] NCCL INFO (.*)")
_ERROR = re.compile(r"\b\w+Error: (?!.*Connection (?:closed|reset) by peer)")


def diagnose(sources: Iterable[Source], fabric: Fabric | None = None, *, require_evidence: bool = True) -> Diagnosis:
    processes: dict[tuple[str, str], Process] = {}
    findings: list[Finding] = []
    for source in sources:
        for number, line in enumerate(source.text.splitlines(), 1):
            place = f"{source.name}:{number}"
            if record := _RECORD.search(line):
                host = source.host or record[1]
                new = Process(source=source.name, host=host, pid=int(record[2]), evidence=place)
                process = processes.setdefault((host, record[2]), new)
                if record[3].startswith("Using network"):
                    network: Network = "efa" if "Libfabric" in line else "ib" if " IB" in line else "socket"
                    process.transport, process.evidence = network, place
                process.net_channels += " via NET/" in line
                process.gpudirect |= "/GDRDMA" in line
            elif _ERROR.search(line) and not findings:
                cause = "package-missing" if "ModuleNotFoundError" in line else "unrecognised-error"
                nodes = [source.host] if source.host else []
                findings.append(finding(cause, line.strip(), nodes=nodes, evidence=[place], excerpt=line))
    if fabric and (off := [each for each in processes.values() if each.transport != fabric]):
        nodes = [each.host for each in off]
        findings.append(finding("socket-fallback", f"Not on {fabric}.", nodes=nodes, evidence=[off[0].evidence]))
    if require_evidence and not findings and not processes:
        findings.append(finding("no-evidence", "The logs hold no NCCL lines."))
    used: set[Transport] = {
        "socket" if p.transport == "tcp" else p.transport for p in processes.values() if p.transport
    }
    verdict: Verdict = "fail" if any(f.severity == "fail" for f in findings) else "unknown" if findings else "pass"
    transport = "mixed" if len(used) > 1 else next(iter(used), None)
    return Diagnosis(verdict=verdict, transport=transport, findings=findings, processes=list(processes.values()))
