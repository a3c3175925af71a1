"""The keys of the gpu suite, fabric.links and fabric.bandwidth."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from .base import Seconds, Section, Text

Rate = Annotated[float, Field(gt=0)]
GpuFigure = Literal["matrix", "sustained", "memory", "to_device", "to_host", "peer"]
Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "all_to_all"]


class Gpu(Section):
    floors: dict[GpuFigure, Rate] = Field({}, description="Floors in place of the catalog's, in TFLOP/s and GB/s.")
    burn_in_seconds: Seconds = Field(600, description="Seconds of burn-in at level `full`.")
    dcgm_level: int = Field(2, ge=1, le=4, description="DCGM's run level at level `full`.")
    rvs_level: int = Field(3, ge=1, le=5, description="The ROCm Validation Suite's own level, where it has levels.")
    rvs_args: list[Text] = Field([], description="Arguments for rvs in place of its level, such as [-c, my.conf].")


class Links(Section):
    floor: Rate | None = Field(
        None, description="GB/s of all-reduce that a pair must reach, in place of the catalog's."
    )
    tolerance: float | None = Field(
        None, gt=0, le=1, description="How far under the fleet a pair is slow: 0.1, or more over sockets."
    )
    rounds: int = Field(4, ge=3, le=32, description="The most rounds. More find more of the faults that come and go.")
    pair_seconds: Seconds | None = Field(
        None, description="Seconds after which a pair has hung: 45 on GPUs, else `timeouts.collective`."
    )


class Bandwidth(Section):
    max_mib: int | None = Field(
        None, ge=1, description="The largest message: 1024, more in large groups, less over sockets."
    )
    floors: dict[Collective, Rate] = Field(
        {}, description="GB/s of bus bandwidth across all nodes at the largest size, in place of the catalog's."
    )
    line_rate_gbps: Rate | None = Field(
        None, description="A node's line rate in gigabits a second, where its type and its ports do not tell."
    )
    nccl_tests: str | None = Field(
        None, min_length=1, description="A folder on the nodes with nccl-tests or rccl-tests, built with Open MPI."
    )


class HardwareKeys(Section):
    baseline: Path | None = Field(None, description="An accepted earlier run, whose speeds this one must keep.")
    gpu: Gpu = Gpu()
    links: Links = Links()
    bandwidth: Bandwidth = Bandwidth()
