"""Names the rank that never arrived at a collective. The ranks that time out are the ones that did arrive."""

from collections import defaultdict

from .clues import Clue, listed
from .job import Job
from .logs import Line


def name_absent_ranks(job: Job, clue: Clue) -> None:
    waiting = {_rank(line, fact) for line, fact in job.logs.facts("timed-out")}
    if absent := _reported_absent(job) or _idle_and_behind(job, waiting):
        how = "never entered the collective"
    elif absent := _silent(job, waiting):
        how, clue.confidence = "alone reported no timeout, so probably never entered the collective", "suspected"
    else:
        return
    clue.nodes = {node for rank, (node, _) in absent.items() if node}
    clue.involved -= clue.nodes
    clue.lines = [*clue.lines[:1], *(line for _, line in absent.values() if line), *clue.lines[1:]]
    ranks = f"{'Ranks' if len(absent) > 1 else 'Rank'} {listed(sorted(absent))}"
    clue.message = f"{ranks} {how}, and the others timed out waiting."


Absent = dict[int, tuple[str | None, Line | None]]


def _rank(line: Line, fact: dict[str, str]) -> int:
    """The `[rankN]` prefix is global, while the message's rank is within its process group."""
    return int(fact["rank"]) if line.speaker.rank is None else line.speaker.rank


def _reported_absent(job: Job) -> Absent:
    return {
        int(rank): (job.hosts.of_rank(int(rank)), line)
        for line, fact in job.logs.facts("absent-ranks")
        for rank in fact["ranks"].split(", ")
    }


def _idle_and_behind(job: Job, waiting: set[int]) -> Absent:
    facts = job.logs.facts("enqueued")
    furthest: dict[str, int] = defaultdict(int)
    busy = set(waiting)
    for line, fact in facts:
        furthest[fact["group"]] = max(furthest[fact["group"]], int(fact["enqueued"]))
        if fact["enqueued"] != fact["completed"]:
            busy.add(_rank(line, fact))
    return {
        rank: (job.hosts.of_rank(rank) or job.hosts.of(line), line)
        for line, fact in facts
        if (rank := _rank(line, fact)) not in busy and int(fact["enqueued"]) < furthest[fact["group"]]
    }


def _silent(job: Job, waiting: set[int]) -> Absent:
    """A launcher may kill ranks before they time out, so silence counts only in a minority, on one node."""
    if not waiting or job.deduplicated:
        return {}
    count = job.rank_count or max(waiting) + 1
    if count > 2 * len(waiting):
        return {}
    absent: Absent = {rank: (job.hosts.of_rank(rank), None) for rank in range(count) if rank not in waiting}
    return absent if len({node for node, _ in absent.values()}) == 1 else {}
