import pytest

from seatrial.catalog import table
from seatrial.evidence import Job, RankedJob
from seatrial.judges.evaluation import judge_before_after
from seatrial.judges.grpo import trained_weights
from seatrial.trial import Trial


@pytest.mark.slow
@pytest.mark.check(needs=["grpo.run"])
def test_before_after(trial: Trial, grpo_job: RankedJob, answers: Job) -> None:
    """GRPO's adapter, loaded from disk, beats the base model on held-out problems, by a paired test and a margin."""
    wanted = trial.config.evaluation
    min_gain = table("models")["tiny"]["min_gain"] if wanted.min_gain is None else wanted.min_gain
    trial.conclude(judge_before_after(answers, trained_weights(grpo_job), wanted.problems, min_gain))
