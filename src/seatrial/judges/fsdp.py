"""Whether FSDP trained on every rank, with the parameters really sharded."""

import math
from statistics import fmean, median

from ..catalog import finding
from ..evidence import Event, RankedJob
from ..results import Finding, Judgement, Metric
from .jobs import about, failures, misplaced, missing_steps, steps_by_rank

MIN_FALL = 0.001  # less could be the noise of kernels that are not deterministic


def judge_fsdp(job: RankedJob, steps: int) -> Judgement:
    begun, taken = list(job.find("begin")), steps_by_rank(job.find("step"))
    if problems := failures(job) or misplaced(job, begun) or missing_steps(job, taken, range(1, steps + 1)):
        return Judgement(findings=problems)
    if not any(job.find("fit")):
        return Judgement(findings=[finding("no-evidence", "TorchTrainer.fit() did not return.", involved=job.nodes)])
    # Each rank has its own batch, and the optimizer lowers their mean.
    losses = [fmean(events[index]["loss"] for events in taken.values()) for index in range(steps)]
    findings = _sharding(job, [event for _, event in begun])
    if not all(map(math.isfinite, losses)):
        message = f"The losses were {', '.join(f'{loss:.3g}' for loss in losses)}."
        findings.append(about(job, "loss-not-finite", message))
        return Judgement(findings=findings)
    if not losses[-1] < losses[0] * (1 - MIN_FALL):
        message = f"The loss went from {losses[0]:.4f} to {losses[-1]:.4f} in {steps} steps."
        findings.append(about(job, "loss-not-falling", message))
    labels = {"group": job.nodes[0]}
    step_seconds = median(event["seconds"] for event in taken[0][1:])
    metrics = [
        Metric(name="first_loss", value=losses[0], unit="", labels=labels),
        Metric(name="last_loss", value=losses[-1], unit="", labels=labels),
        Metric(name="step_time", value=step_seconds, unit="s", labels=labels, better="lower"),
    ]
    return Judgement(findings=findings, metrics=metrics)


def _sharding(job: RankedJob, reports: list[Event]) -> list[Finding]:
    total, held = reports[0]["parameters"], [event["held"] for event in reports]
    if sum(held) == total and max(held) < total:
        return []
    message = f"{job.world} ranks hold {sum(held):,} of {total:,} parameters between them, and one holds {max(held):,}."
    return [about(job, "not-sharded", message)]
