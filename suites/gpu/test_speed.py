import pytest

from seatrial.baseline import Baseline
from seatrial.gpu.survey import Survey, Work, hosts_of
from seatrial.judges.gpu_speed import judge_gpu_speed
from seatrial.trial import Trial


@pytest.mark.check(needs=["gpu.health"], order=30)
def test_speed(
    trial: Trial, gpu_nodes: list[str], gpu_survey: Survey, gpu_speeds: list[Work], baseline: Baseline | None
) -> None:
    """Each GPU's matrix rate, memory bandwidth and copy rates keep up with its floor, its like and the baseline."""
    hosts, cluster = hosts_of(gpu_survey.before, set(gpu_nodes)), not trial.inventory.one_machine
    trial.conclude(
        judge_gpu_speed(gpu_speeds, hosts, trial.expected, trial.config.gpu.floors, baseline, cluster=cluster)
    )
