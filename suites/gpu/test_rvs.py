import pytest

from seatrial.evidence import Job
from seatrial.gpu.survey import Host
from seatrial.judges.rvs import judge_rvs
from seatrial.trial import Trial


@pytest.mark.slow
@pytest.mark.check(needs=["gpu.health"], level="full", order=70)
def test_rvs(trial: Trial, gpu_hosts: list[Host], rvs_job: Job) -> None:
    """The ROCm Validation Suite passes on every node. Skipped where it is not installed."""
    trial.conclude(judge_rvs(rvs_job, gpu_hosts))
