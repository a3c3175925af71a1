"""The keys of the training, GRPO and evaluation layers."""

from .base import Section
from .grpo import Evaluation, Grpo
from .training import Training


class WorkloadKeys(Section):
    training: Training = Training()
    grpo: Grpo = Grpo()
    evaluation: Evaluation = Evaluation()
