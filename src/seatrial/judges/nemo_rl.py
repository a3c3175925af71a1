"""Whether NeMo RL trained, and came back from a kill: by its RayJob, its driver's log and its checkpoints."""

from pydantic import Field

from ..catalog import finding
from ..evidence import Event, Job, RankedJob, Signal
from ..kuberay.model import Attempt
from ..parsers.nemo_setup import parse_setups
from ..parsers.nemo_steps import NemoLog, parse_nemo_steps
from ..results import Finding, Judgement, Metric
from ..timeline import Timeline
from .grpo import judge_progress, not_finite
from .jobs import failures
from .startup import judge_timelines


class NemoRun(RankedJob):
    """For each attempt of the RayJob, the output at the same index holds the driver's log."""

    attempts: list[Attempt]
    saved: Job = Field(description="The job that read the checkpoints afterwards.")
    kill: Signal | None = None
    recovery_seconds: float | None = None

    @property
    def nodes(self) -> list[str]:
        return list(self.ranks)

    @property
    def event_files(self) -> list[str]:
        return [output.log_path for output in self.outputs] + self.saved.event_files

    @property
    def succeeded(self) -> bool:
        return bool(self.attempts) and len(self.attempts) == len(self.outputs) and self.attempts[-1].succeeded

    def log(self, attempt: int) -> NemoLog:
        return parse_nemo_steps(self.outputs[attempt].log)

    def checkpoint(self, step: int) -> Event | None:
        found = (event for _, event in self.saved.find("checkpoint"))
        return next((event for event in found if (event["name"], event["steps"]) == (f"step_{step}", step)), None)


def judge_nemo_run(run: NemoRun, steps: int) -> Judgement:
    if problems := why_failed(run):
        return Judgement(findings=problems)
    log = run.log(-1)
    if earlier := max(log.workers.values(), default=0):
        return Judgement(findings=[_about(run, "steps-missing", f"The job loaded an earlier run's step_{earlier}.")])
    if problems := _unfinished(run, log, 0, steps):
        return Judgement(findings=problems)
    # A reward is 0 or 1, so a mean between them shows both.
    progress = judge_progress(run, log.steps, log.committed, any(0 < row["reward"] < 1 for row in log.steps))
    progress.findings = progress.findings or _final_adapter_problems(run, steps, None)
    return progress


def judge_nemo_kill_resume(run: NemoRun, steps: int, max_seconds: float) -> Judgement:
    if problems := _why_not_landed(run):
        return Judgement(findings=problems)
    assert run.kill
    if len(run.attempts) < 2 or not run.succeeded:
        how = "retried but did not finish" if len(run.attempts) > 1 else "did not retry"
        return Judgement(findings=[_about(run, "job-not-recovered", f"The RayJob {how}: {_ending(run)}")])
    first, last = run.log(0), run.log(-1)
    if problems := _misplaced(run, last):
        return Judgement(findings=problems)
    # The job runs on while the kill is on its way, and may commit a checkpoint that its log has no time to confirm.
    loaded = set(last.workers.values())
    committed = max(step for attempt in range(len(run.attempts) - 1) for step in run.log(attempt).committed)
    if len(loaded) > 1 or (start := min(loaded)) < committed or last.started[:1] not in ([], [start + 1]):
        went_on = f"loaded step {min(loaded)} and began with step {next(iter(last.started), 'none')}"
        message = f"The job {went_on}, but its last committed checkpoint is {committed}."
        return Judgement(findings=[_about(run, "resumed-from-wrong-step", message)])
    if start >= steps:
        return Judgement(findings=[_about(run, "fault-not-landed", "The kill came after the last step was saved.")])
    if (
        problems := _unfinished(run, last, start, steps)
        or not_finite(run, last.steps)
        or _final_adapter_problems(run, steps, start)
    ):
        return Judgement(findings=problems)
    return _recovered(run, first, last, start, max_seconds)


def judge_nemo_startup(run: NemoRun, budget: float | None) -> Judgement:
    """The log times the job as a whole, so the nodes differ only in what came before it."""
    if problems := why_failed(run):
        return Judgement(findings=problems)
    setups = [one for one in parse_setups(run.outputs[-1].log.splitlines()) if "Total step" in one.seconds]
    if not setups:
        return Judgement(findings=[_about(run, "no-evidence", "The log holds no set-up timings, or no step.")])
    spans = setups[0].spans()
    timelines = {node: Timeline(run.attempts[-1].waits.get(node, {}), spans) for node in run.nodes}
    return judge_timelines("NeMo RL", timelines, run.world if run.device == "cuda" else 0, budget, run.event_files)


def why_failed(run: NemoRun) -> list[Finding]:
    if run.succeeded:
        return []
    explained = failures(Job(outputs=run.outputs[-1:])) if run.outputs else []
    return explained or [_about(run, "job-failed", f"The RayJob did not succeed: {_ending(run)}")]


def _about(run: NemoRun, cause: str, message: str) -> Finding:
    return finding(cause, message, involved=run.nodes, evidence=run.event_files)


def _ending(run: NemoRun) -> str:
    words = [word for one in run.attempts[-1:] for word in (one.deployment_status, one.job_status, one.reason) if word]
    return f"{', '.join(words) or 'it has no status'}."


def _misplaced(run: NemoRun, log: NemoLog) -> list[Finding]:
    if len(log.workers) < run.world:
        return [_about(run, "no-evidence", f"{len(log.workers)} of {run.world} policy workers reported their start.")]
    pods, addresses = set(run.attempts[-1].pods), {address for address, _ in log.workers}
    if len(log.workers) > run.world or len(addresses) != len(run.ranks) or pods != set(run.ranks):
        message = f"{len(log.workers)} policy workers ran in {len(addresses)} pod(s), and not as {run.ranks}."
        return [_about(run, "ranks-misplaced", message)]
    return []


def _unfinished(run: NemoRun, log: NemoLog, start: int, steps: int) -> list[Finding]:
    if (taken := [int(row["step"]) for row in log.steps]) != list(range(start + 1, steps + 1)):
        message = f"The log has results for {len(taken)} step(s), and not for {start + 1} to {steps} in order."
        return [_about(run, "steps-missing", message)]
    return _misplaced(run, log)


def _final_adapter_problems(run: NemoRun, steps: int, resumed: int | None) -> list[Finding]:
    if problems := failures(run.saved):
        return problems
    if not (last := run.checkpoint(steps)):
        why = "".join(f" {event['name']}: {event['message']}" for _, event in run.saved.find("unreadable"))
        return [_about(run, "adapter-not-saved", f"The checkpoint folder holds no whole step_{steps}.{why}")]
    if not last["finite"]:
        return [_about(run, "loss-not-finite", "The adapter holds weights that are not finite.")]
    before = run.checkpoint(resumed) if resumed else None
    if resumed and not before:
        return [_about(run, "resumed-from-wrong-step", f"The checkpoint folder holds no whole step_{resumed}.")]
    if last["inert"] or (before and before["weights"] == last["weights"]):
        return [_about(run, "adapter-unchanged", f"The adapter is the same after step {steps} as at the start.")]
    return []


def _why_not_landed(run: NemoRun) -> list[Finding]:
    kill = run.kill
    if kill is None:
        return why_failed(run) or [_about(run, "fault-not-landed", "The job ended before a policy worker was killed.")]
    first = run.log(0)
    if not (kill.sent and kill.dead and kill.pid in {pid for _, pid in first.workers}):
        why = f"No policy worker on {kill.node} is proven to have died."
    elif not first.committed:
        why = "No checkpoint was committed before the kill."
    elif run.attempts[0].succeeded:
        why = "The job finished in spite of the kill."
    else:
        return []
    return [_about(run, "fault-not-landed", why)]


def _recovered(run: NemoRun, first: NemoLog, last: NemoLog, start: int, max_seconds: float) -> Judgement:
    assert run.kill
    if (seconds := run.recovery_seconds) is None:
        return Judgement(findings=[_about(run, "no-evidence", "The first step after the kill was not timed.")])
    slow = f"The first step after the kill took {seconds:.0f} s to come; the budget is {max_seconds:g} s."
    note = (
        f"A policy worker on {run.kill.node} was killed and seen dead. The RayJob retried {len(run.attempts) - 1} "
        f"time(s), and all {run.world} workers resumed from step {start} and reached step {last.started[-1]}."
    )
    return Judgement(
        findings=[_about(run, "recovery-too-slow", slow)] if seconds > max_seconds else [],
        metrics=[
            Metric(name="recovery_time", value=seconds, unit="s", better="lower"),
            Metric(name="steps_lost", value=max(0, first.started[-1] - start), unit="steps"),
        ],
        notes=[note],
        details={"rewards": [{**row, "resumed": log is last} for log in (first, last) for row in log.steps]},
    )
