"""What each GPU model can do, read from gpus.yaml."""

import re
from functools import cache

from pydantic import BaseModel, ConfigDict, Field

from .tables import table


class Floor(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    value: float = Field(gt=0)
    source: str = Field(min_length=1)
    derived: bool = Field(default=False, description="Worked out from a datasheet, so a reading below it only warns.")


class GpuModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    match: str
    bf16_tflops: float | None = Field(default=None, description="The dense peak. None if unknown, or without bf16.")
    memory_gib: float
    memory_gb_s: float
    linked: bool = Field(default=False, description="A node's GPUs are joined by NVLink or xGMI, not by PCIe alone.")
    floors: dict[str, Floor] = {}


@cache
def gpu_models() -> list[GpuModel]:
    return [GpuModel(name=name, **entry) for name, entry in table("gpus")["models"].items()]


def gpu_model(name: str | None) -> GpuModel | None:
    """The model behind a name such as `NVIDIA H100 80GB HBM3` or `NVIDIA-A10G`. None for a slice of a GPU."""
    words = re.sub(r"[-_\s]+", " ", name or "")
    # MIG, vGPU profiles such as L4-6Q, and AMD's partitions get only a part of the card.
    if re.search(r"\b(MIG|GRID|\d+[ABCQ]|[CDQ]PX)\b", words):
        return None
    return next((one for one in gpu_models() if re.search(rf"\b(?:{one.match})\b", words, re.IGNORECASE)), None)
