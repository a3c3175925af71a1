"""The steps, checkpoints and policy workers in the driver's log of NeMo RL's synchronous GRPO."""

import re
from dataclasses import dataclass, field

from .log_text import without_colour

_BANNER = re.compile(r"={5,} Step (\d+)/\d+ ={5,}")
_FIGURE = re.compile(r"• (Loss|Avg Reward|Avg Total Reward|Total step time): (-?(?:\d+\.\d+|nan|inf))")
_NAMES = {"Loss": "loss", "Avg Reward": "reward", "Avg Total Reward": "reward", "Total step time": "seconds"}
_SAVING = re.compile(r"Saving checkpoint for step (\d+)\.\.\.")
_WORKER = re.compile(
    r"\(DTensorPolicyWorker\S* pid=(?P<pid>\d+)(?:, ip=(?P<ip>[^)]+))?\).*?"
    r"(?:No weights path provided|Loading weights from .*/step_(?P<step>\d+)/)"
)


@dataclass
class NemoLog:
    steps: list[dict[str, float]] = field(default_factory=list)  # finished ones, with reward, loss and seconds
    started: list[int] = field(default_factory=list)
    committed: list[int] = field(default_factory=list)
    # The step whose weights each policy worker loaded, or 0, by its pod's address and its process id.
    workers: dict[tuple[str, int], int] = field(default_factory=dict)


def parse_nemo_steps(text: str) -> NemoLog:
    """A banner marks a step's start, and the line about saving a save's start. Only a step's results end both."""
    log, figures, saving = NemoLog(), dict[str, float](), None
    for line in without_colour(text).splitlines():
        if match := _BANNER.search(line):
            log.started.append(int(match[1]))
            figures, saving = {"step": int(match[1])}, None
        elif match := _SAVING.search(line):
            saving = int(match[1])
        elif (match := _FIGURE.search(line)) and figures:
            figures[_NAMES[match[1]]] = float(match[2])
            if figures.keys() >= set(_NAMES.values()):
                log.steps.append(figures)
                log.committed += [saving] if saving else []
                figures = {}
        elif match := _WORKER.search(line):
            log.workers[match["ip"] or "", int(match["pid"])] = int(match["step"] or 0)
    return log
