"""Whether each node's own fi_info shows the expected devices."""

from collections.abc import Mapping

from ..catalog import finding
from ..evidence import Job, Output
from ..expectations import Expectation
from ..parsers.fi_info import parse_fi_info, parse_providers
from ..results import Judgement, Metric
from .common import merge_alike, shortage_cause
from .jobs import failures

PROVIDERS = {"efa": "efa", "ib": "verbs"}


def judge_rdma(job: Job, expected: Mapping[str, Expectation]) -> Judgement:
    if not job.outputs:
        return Judgement(findings=failures(job))
    judgement = sum((_judge_node(output, expected[output.node]) for output in job.outputs), Judgement())
    return judgement.model_copy(update={"findings": merge_alike(judgement.findings)})


def _judge_node(output: Output, expected: Expectation) -> Judgement:
    if problems := failures(Job(outputs=[output])):
        return Judgement(findings=problems)
    here, evidence, provider = [output.node], [output.events_path], PROVIDERS[expected.fabric]
    seen = next(iter(output.find("fi_info")), None)
    if seen is None or seen["path"] is None:
        cause, message = (
            ("fi-info-missing", "fi_info is not installed.") if seen else ("no-evidence", "No report came.")
        )
        return Judgement(findings=[finding(cause, message, involved=here, evidence=evidence)])
    info, providers = parse_fi_info(seen["devices"]), parse_providers(seen["providers"])
    count = len(info.devices(provider))
    findings = []
    if not count and providers and provider not in providers:
        findings.append(finding("provider-not-built", f"libfabric lacks {provider}.", nodes=here, evidence=evidence))
    elif not info.entries and info.error is None:
        findings.append(finding("no-evidence", "fi_info's output cannot be read.", involved=here, evidence=evidence))
    elif count < expected.fabric_devices:
        message = f"fi_info shows {count} of {expected.fabric_devices} {provider} devices."
        findings.append(finding(shortage_cause(expected.fabric, count), message, nodes=here, evidence=evidence))
    metric = Metric(name="fabric_devices", value=count, unit="", node=output.node, better="higher")
    return Judgement(findings=findings, metrics=[metric])
