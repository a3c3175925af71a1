"""The keys of the GRPO and evaluation layers."""

from pydantic import Field

from .base import Section


class Grpo(Section):
    nodes: int = Field(2, ge=1, description="Nodes for GRPO, recovery and evaluation.")
    steps: int = Field(20, ge=3, description="Optimizer steps.")
    learning_rate: float | None = Field(None, ge=0, description="By default, one that suits the model.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the problems, the model and the sampling.")


class Evaluation(Section):
    problems: int = Field(200, ge=200, description="Held-out problems.")
    min_gain: float | None = Field(None, ge=0, le=100, description="Points to gain: 30 on a calibrated task.")
