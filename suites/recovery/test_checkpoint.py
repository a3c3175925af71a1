import pytest

from seatrial.drills.model import Gap
from seatrial.evidence import RankedJob
from seatrial.judges.checkpoint import judge_checkpoints
from seatrial.judges.drills.matrix import judge_gaps
from seatrial.results import Judgement
from seatrial.trial import Trial


@pytest.mark.slow
@pytest.mark.check(needs=["fabric.provider", "infra.storage"], level="full", order=20)
def test_checkpoint(trial: Trial, checkpoint_jobs: tuple[dict[str, RankedJob], list[Gap]]) -> None:
    """Every way of saving gives back what was saved, although training went on. Their costs give the best interval."""
    jobs, gaps = checkpoint_jobs
    gpus = sum(max(1, trial.inventory.node(node).gpus) for node in trial.result.nodes)
    trial.conclude(judge_gaps(gaps), judge_checkpoints(jobs, trial.config.recovery, gpus))
    if not trial.inventory.shared_storage:
        trial.conclude(Judgement(notes=["With no `storage.path`, every mode wrote to the nodes' own disks."]))
