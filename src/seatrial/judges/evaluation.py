"""Whether the trained adapter beats the base model on held-out problems."""

from math import comb

from ..evidence import Job
from ..results import Judgement, Metric
from .jobs import about, failures

SIGNIFICANCE = 0.01


def judge_before_after(job: Job, trained: str | None, problems: int, min_gain: float) -> Judgement:
    """`trained` is the digest of the adapter that GRPO saved."""
    if found := failures(job):
        return Judgement(findings=found)
    report = next((event for _, event in job.find("answers")), None)
    answers = {one["prompt"]: one for one in report["answers"] if not one["trained_on"]} if report else {}
    if report is None or len(answers) < problems:
        message = f"{len(answers)} distinct held-out problems were answered, and {problems} are needed."
        return Judgement(findings=[about(job, "no-evidence", message)])
    if report["weights"] != trained:
        return Judgement(findings=[about(job, "adapter-not-loaded", "The loaded weights are not the trained ones.")])

    marks = [tuple(one[when].strip() == one["answer"] for when in ("before", "after")) for one in answers.values()]
    before, after = (100 * sum(column) / len(marks) for column in zip(*marks, strict=True))
    p_value = mcnemar(gained=marks.count((False, True)), lost=marks.count((True, False)))
    result = f"{before:.1f}% before and {after:.1f}% after, on {len(marks)} held-out problems (p = {p_value:.2g})."
    metrics = [
        Metric(name="accuracy_before", value=before, unit="%"),
        Metric(name="accuracy_after", value=after, unit="%", better="higher"),
        Metric(name="p_value", value=p_value, unit=""),
    ]
    if round(after - before, 6) >= min_gain and p_value < SIGNIFICANCE:
        return Judgement(metrics=metrics, notes=[result])
    message = f"{result} A gain of {min_gain:g} points with p < {SIGNIFICANCE} is needed."
    return Judgement(findings=[about(job, "no-improvement", message)], metrics=metrics)


def mcnemar(gained: int, lost: int) -> float:
    """The one-sided exact test: the chance of so many gains, if each change were a coin's toss."""
    changed = gained + lost
    return sum(comb(changed, count) for count in range(gained, changed + 1)) / (1 << changed)
