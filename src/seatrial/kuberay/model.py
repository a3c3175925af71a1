"""What a RayJob is to run, and what it left behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from ..evidence import Job

FILES = "/etc/seatrial"


@dataclass(frozen=True)
class RayJobPlan:
    name: str  # of its evidence folder
    nodes: Sequence[str]  # each gets one worker pod, with all its GPUs
    argv: Sequence[str]  # the driver, which runs on a head without GPUs
    image: str | None = None  # None is the configured image
    workdir: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # of every pod
    files: Mapping[str, str] = field(default_factory=dict)  # small texts, which every pod finds below FILES
    retries: int = 0  # each makes a new cluster


class Attempt(BaseModel):
    """One of a RayJob's clusters, as it was last seen."""

    cluster: str
    job_status: str = ""
    deployment_status: str = ""
    reason: str = ""
    message: str = ""
    head: str | None = Field(default=None, description="The head's pod.")
    pods: dict[str, str] = Field(default={}, description="The worker pod that ran on each node.")
    waits: dict[str, dict[str, float]] = Field(default={}, description="Each node's seconds of start-up, by phase.")

    @property
    def succeeded(self) -> bool:
        """A job that was stopped is `Complete` too."""
        return (self.deployment_status, self.job_status) == ("Complete", "SUCCEEDED")


class RayJobRun(Job):
    """For each attempt, the output at the same index holds the driver's log."""

    attempts: list[Attempt]

    @property
    def succeeded(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].succeeded
