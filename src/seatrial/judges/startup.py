"""Where a workload's start-up time went, what it cost, and which phase grows with the number of nodes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ..catalog import finding, table
from ..evidence import Output, RankedJob
from ..results import Finding, Judgement, Metric
from .jobs import failures

WARN_SECONDS = 900
GROWTH_FACTOR, GROWTH_SECONDS = 2, 20  # a phase must grow by both, or it could be noise
# The nodes get these side by side, and nothing runs until the last node has them.
GRANTING = ("scheduling", "image-pull", "ray")


@dataclass(frozen=True)
class Span:
    phase: str
    start: float
    end: float


@dataclass(frozen=True)
class Timeline:
    """One node's start-up: the phases before its job was launched, and those of the job, counted from its launch."""

    before: Mapping[str, float]
    spans: Sequence[Span]

    @property
    def phases(self) -> dict[str, float]:
        return _added(self.before, _critical(self.spans))

    @property
    def own_seconds(self) -> float:
        return sum(seconds for phase, seconds in self.phases.items() if not _entry(phase).get("together"))


def judge_startup(workload: str, job: RankedJob, budget: float | None) -> Judgement:
    if problems := failures(job) or _unreported(job):
        return Judgement(findings=problems)
    gpus = job.world if job.device == "cuda" else 0
    return judge_timelines(workload, timelines_of(job), gpus, budget, job.event_files)


def judge_timelines(
    workload: str, timelines: Mapping[str, Timeline], gpus: int, budget: float | None, evidence: Sequence[str]
) -> Judgement:
    path = critical_path(timelines)
    total, slowest = sum(path.values()), max(timelines, key=lambda node: timelines[node].own_seconds)
    cost = f", or {total * gpus / 3600:.3g} GPU-hours" if gpus else ""
    story = (
        f"{workload} took {total:.0f} s to finish its first step{cost}. Critical path: {describe(path)}. "
        f"The slowest node was {slowest}."
    )
    labels = {"workload": workload, "group": next(iter(timelines))}
    metrics = [Metric(name="startup_time", value=total, unit="s", labels=labels, better="lower")]
    if gpus:
        metrics.append(Metric(name="startup_cost", value=total * gpus / 3600, unit="GPU-hours", labels=labels))
    metrics += [
        Metric(name="phase_time", value=seconds, unit="s", labels={**labels, "phase": phase})
        for phase, seconds in path.items()
    ]
    findings = []
    if total > (limit := budget or WARN_SECONDS):
        # A cold cache makes a healthy node the slowest, so none is blamed.
        findings.append(
            finding(
                "startup-too-slow",
                f"Over the budget of {limit:g} s. {story}",
                involved=[slowest],
                evidence=evidence,
                severity="fail" if budget else "warn",
                action=str(_entry(max(path, key=path.__getitem__))["action"]),
            )
        )
    overlap = max(_overlap(timeline.spans, "vllm", "model") for timeline in timelines.values())
    notes = [story, *[f"vLLM and the policy loaded side by side for {overlap:.0f} s."] * (overlap >= 1)]
    details = {"timeline": _rows(workload, timelines), "phases": _phase_rows(workload, path, timelines)}
    return Judgement(findings=findings, metrics=metrics, notes=notes, details=details)


def judge_growth(workload: str, jobs: Sequence[RankedJob]) -> Judgement:
    """`jobs` are one workload on more and more nodes. Only the job's own phases count: caches decide the others."""
    if problems := [found for job in jobs for found in failures(job) or _unreported(job)]:
        return Judgement(findings=problems)
    paths = {
        len(job.ranks): critical_path({node: Timeline({}, one.spans) for node, one in timelines_of(job).items()})
        for job in jobs
    }
    rows = [
        {"workload": workload, "nodes": nodes, "phase": phase, "seconds": round(seconds, 2)}
        for nodes, path in paths.items()
        for phase, seconds in path.items()
    ]
    # One node has no network to set up, so it is the baseline only of two.
    most = max(paths)
    base = min((nodes for nodes in paths if 1 < nodes < most), default=min(paths))
    findings = [
        finding(
            "startup-grows",
            f"In {workload}, {title(phase)} grew from {paths[base].get(phase, 0):.0f} s on {base} node(s) "
            f"to {seconds:.0f} s on {most}.",
            evidence=jobs[-1].event_files,
            action=str(_entry(phase)["action"]),
        )
        for phase, seconds in paths[most].items()
        if seconds > max(paths[base].get(phase, 0) * GROWTH_FACTOR, paths[base].get(phase, 0) + GROWTH_SECONDS)
    ]
    note = f"{workload} was started on {', '.join(map(str, paths))} node(s)."
    return Judgement(findings=findings, notes=[note], details={"growth": rows})


def timelines_of(job: RankedJob) -> dict[str, Timeline]:
    return {node: _timeline(job.on([node]).outputs) for node in job.ranks}


def critical_path(timelines: Mapping[str, Timeline]) -> dict[str, float]:
    """Seconds by phase. Each stage lasts until its slowest node is through."""
    everyone = list(timelines.values())
    granted = max(
        ({phase: seconds for phase, seconds in one.before.items() if phase in GRANTING} for one in everyone),
        key=lambda phases: sum(phases.values()),
    )
    others = {phase for one in everyone for phase in one.before if phase not in GRANTING}
    prepared = {phase: max(one.before.get(phase, 0) for one in everyone) for phase in others}
    launched = max(everyone, key=lambda one: Timeline({}, one.spans).own_seconds)
    return _added(granted, prepared, _critical(launched.spans))


def describe(path: Mapping[str, float]) -> str:
    longest_first = sorted(path.items(), key=lambda item: -item[1])
    return ", ".join(f"{title(phase)} {seconds:.1f} s" for phase, seconds in longest_first if seconds >= 0.05)


def title(phase: str) -> str:
    return str(_entry(phase)["title"])


def _entry(phase: str) -> Mapping[str, object]:
    phases = table("startup")
    return dict(phases.get(phase) or {**phases["other"], "title": phase})


def _unreported(job: RankedJob) -> list[Finding]:
    done = Counter(output.node for output, event in job.find("lap") if event["name"] == "first-step")
    if silent := [node for node, count in job.ranks.items() if done[node] < count]:
        message = "Not every rank reported the end of its first step."
        return [finding("no-evidence", message, involved=silent, evidence=job.on(silent).event_files)]
    return []


def _timeline(outputs: Sequence[Output]) -> Timeline:
    """From the outputs of one node, whose clocks agree."""
    laps = [event for output in outputs for event in output.find("lap")]
    ready = max(event["clock"] for event in laps if event["name"] == "first-step")
    spans = [Span(lap["name"], lap["clock"] - lap["seconds"], lap["clock"]) for lap in laps if lap["clock"] <= ready]
    launched = min(*(span.start for span in spans), *(event["clock"] for one in outputs for event in one.events))
    return Timeline(outputs[0].before, _merged(Span(s.phase, s.start - launched, s.end - launched) for s in spans))


def _merged(spans: Iterable[Span]) -> list[Span]:
    """A node's ranks go through a phase side by side."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.phase, span.start)):
        if merged and merged[-1].phase == span.phase and span.start <= merged[-1].end + 0.01:
            merged[-1] = Span(span.phase, merged[-1].start, max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return sorted(merged, key=lambda span: span.start)


def _critical(spans: Sequence[Span]) -> dict[str, float]:
    """Each moment counts once: for a node's own work before its waiting, and for the phase that ends last."""
    seconds: dict[str, float] = {}
    for start, end in pairwise(sorted({0.0, *(edge for span in spans for edge in (span.start, span.end))})):
        active = [span for span in spans if span.start <= start and end <= span.end] or [Span("other", start, end)]
        phase = max(active, key=lambda span: (not _entry(span.phase).get("together"), span.end)).phase
        seconds[phase] = seconds.get(phase, 0) + end - start
    return seconds


def _added(*parts: Mapping[str, float]) -> dict[str, float]:
    phases = dict.fromkeys([*table("startup"), *(phase for part in parts for phase in part)])
    return {
        phase: sum(part.get(phase, 0) for part in parts) for phase in phases if any(phase in part for part in parts)
    }


def _overlap(spans: Sequence[Span], one: str, other: str) -> float:
    pairs = [(a, b) for a in spans for b in spans if (a.phase, b.phase) == (one, other)]
    return sum(max(0.0, min(a.end, b.end) - max(a.start, b.start)) for a, b in pairs)


def _rows(workload: str, timelines: Mapping[str, Timeline]) -> list[dict[str, object]]:
    launch = sum(critical_path({node: Timeline(one.before, []) for node, one in timelines.items()}).values())
    rows = []
    for node, timeline in timelines.items():
        spans: list[Span] = []
        for phase, seconds in _added(timeline.before).items():
            start = spans[-1].end if spans else 0.0
            spans.append(Span(phase, start, start + seconds))
        spans += [Span(span.phase, launch + span.start, launch + span.end) for span in timeline.spans]
        rows += [
            {
                "workload": workload,
                "node": node,
                "phase": span.phase,
                "start": round(span.start, 2),
                "seconds": round(span.end - span.start, 2),
            }
            for span in spans
        ]
    return rows


def _phase_rows(workload: str, path: Mapping[str, float], timelines: Mapping[str, Timeline]) -> list[dict[str, object]]:
    by_node = {node: timeline.phases for node, timeline in timelines.items()}
    rows: list[dict[str, object]] = []
    for phase, critical in path.items():
        seconds = {node: phases.get(phase, 0) for node, phases in by_node.items()}
        slowest = None if _entry(phase).get("together") else max(seconds, key=seconds.__getitem__)
        row = {"critical": round(critical, 2), "median": round(median(seconds.values()), 2), "slowest": slowest}
        rows.append({"workload": workload, "phase": phase, **row})
    return rows
