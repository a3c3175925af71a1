"""Whether GRPO took every step on every rank, had something to learn from, and changed and saved the adapter."""

import math
from statistics import fmean, median

from ..evidence import RankedJob
from ..results import Finding, Judgement, Metric
from .jobs import about, failures, misplaced, missing_steps, steps_by_rank


def judge_grpo(job: RankedJob, steps: int) -> Judgement:
    begun, taken = list(job.find("begin")), steps_by_rank(job.find("step"))
    if problems := failures(job) or misplaced(job, begun) or missing_steps(job, taken, range(1, steps + 1)):
        return Judgement(findings=problems)
    rewards = [fmean(events[index]["reward"] for events in taken.values()) for index in range(steps)]
    if not all(map(math.isfinite, rewards)):
        return Judgement(findings=[about(job, "loss-not-finite", "A reward is not a finite number.")])
    if not any(event["reward_spread"] > 0 for _, event in job.find("step")):
        findings = [about(job, "rewards-constant", f"In each of {steps} steps, all rewards were equal.")]
    else:
        findings = final_adapter_problems(job, steps, first_weights={event["weights"] for _, event in begun})
    metrics = [
        Metric(name="first_reward", value=rewards[0], unit=""),
        Metric(name="last_reward", value=rewards[-1], unit=""),
        Metric(name="step_time", value=median(event["seconds"] for event in taken[0]), unit="s", better="lower"),
    ]
    table = [{"step": step, "reward": reward} for step, reward in enumerate(rewards, 1)]
    return Judgement(findings=findings, metrics=metrics, details={"rewards": table})


def final_adapter_problems(job: RankedJob, steps: int, first_weights: set[str]) -> list[Finding]:
    ends = [event for _, event in job.find("end")]
    if sorted(event["rank"] for event in ends if event["at"] == steps) != list(range(job.world)):
        return [about(job, "steps-missing", f"Not every rank reported its end at step {steps}.")]
    weights, saved = {event["weights"] for event in ends}, {event["saved"] for event in ends} - {None}
    if not all(event["finite"] for event in ends):
        return [about(job, "loss-not-finite", "The adapter holds weights that are not finite.")]
    if len(weights) > 1:
        return [about(job, "ranks-diverged", f"The ranks ended with {len(weights)} different adapters.")]
    if weights & first_weights:
        return [about(job, "adapter-unchanged", f"The adapter is the same after {steps} steps as before them.")]
    if saved != weights:
        return [about(job, "adapter-not-saved", "The saved file does not hold the trained weights.")]
    return []


def trained_weights(job: RankedJob) -> str | None:
    """The digest of the adapter that the job saved."""
    return next((event["saved"] for _, event in job.find("end") if event["saved"]), None)
