"""The keys of the training layer."""

from typing import Literal

from pydantic import Field

from .base import Seconds, Section


class Training(Section):
    model: str | None = Field(
        None,
        min_length=1,
        description="A Hugging Face name, a folder on the nodes, or a shape with random weights: `qwen2.5-1.5b` "
        "(the default on a GPU cluster) or `tiny` (the default elsewhere).",
    )
    strategy: Literal["fsdp", "ddp"] = Field("fsdp", description="Shard the model, or keep a copy on each rank.")
    steps: int = Field(5, ge=2, description="Optimizer steps on the repeated batch.")
    sequence: int | None = Field(None, ge=2, description="Tokens in a sequence: 128, or 32 for `tiny`.")
    batch: int | None = Field(None, ge=1, description="Sequences on each rank: 1, or 4 for `tiny`.")
    learning_rate: float | None = Field(None, ge=0, description="By default, one that suits the model.")
    startup_seconds: Seconds | None = Field(
        None, description="Fail a workload that takes longer to finish its first step. Unset, 900 s gives a warning."
    )
