"""Hands the evidence of each GRPO engine to its own judges."""

from ..catalog import table
from ..config.recovery import Recovery
from ..evidence import RankedJob
from ..results import Finding, Judgement
from . import nemo_rl
from .grpo import judge_grpo, trained_weights
from .jobs import failures
from .kill_resume import Drill, judge_kill_resume
from .nemo_rl import NemoRun
from .startup import judge_startup


def judge_training(job: RankedJob, steps: int) -> Judgement:
    return nemo_rl.judge_nemo_run(job, steps) if isinstance(job, NemoRun) else judge_grpo(job, steps)


def judge_start(job: RankedJob, budget: float | None) -> Judgement:
    return nemo_rl.judge_nemo_startup(job, budget) if isinstance(job, NemoRun) else judge_startup("GRPO", job, budget)


def judge_recovery(drill: Drill | NemoRun, steps: int, recovery: Recovery) -> Judgement:
    if isinstance(drill, Drill):
        return judge_kill_resume(drill, steps, recovery.max_seconds)
    chosen = "max_seconds" in recovery.model_fields_set
    budget = recovery.max_seconds if chosen else table("nemo_rl")["recovery_seconds"]
    return nemo_rl.judge_nemo_kill_resume(drill, steps, budget)


def why_failed(job: RankedJob) -> list[Finding]:
    return nemo_rl.why_failed(job) if isinstance(job, NemoRun) else failures(job)


def saved_weights(job: RankedJob, steps: int) -> str | None:
    """The digest of the adapter that the job ended with."""
    return (job.checkpoint(steps) or {}).get("weights") if isinstance(job, NemoRun) else trained_weights(job)
