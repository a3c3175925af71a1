import pytest

from seatrial.evidence import Job
from seatrial.judges.containers import judge_containers
from seatrial.trial import Trial


@pytest.mark.check(order=10)
def test_containers(trial: Trial, containers: Job) -> None:
    """From inside its container, every node can use its GPUs, its RDMA devices and the shared folder."""
    trial.conclude(judge_containers(containers, trial.expected, trial.config.storage.path))
