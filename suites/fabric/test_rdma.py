import pytest

from seatrial.evidence import Job
from seatrial.judges.rdma import judge_rdma
from seatrial.trial import Trial


@pytest.mark.check(needs=["fabric.allocatable"], order=20)
def test_rdma(trial: Trial, fabric_devices: Job) -> None:
    """Every node's worker sees the expected devices, with the RDMA and GPUDirect that its type needs.

    It also has enough locked memory, /dev/shm and hugepages. Skipped only where the expected fabric is socket.
    """
    trial.conclude(judge_rdma(fabric_devices, trial.expected))
