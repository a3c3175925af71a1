import pytest

from seatrial.evidence import RankedJob
from seatrial.judges.fsdp import judge_fsdp
from seatrial.trial import Trial


@pytest.mark.slow
@pytest.mark.check(needs=["fabric.provider"], order=10)
def test_fsdp(trial: Trial, fsdp_jobs: list[RankedJob]) -> None:
    """Ray Train runs FSDP on every node. Every rank holds its shard and reports every step, and the loss falls."""
    for job in fsdp_jobs:
        trial.conclude(judge_fsdp(job, trial.config.training.steps))
