"""The keys of gpu.rvs."""

from pydantic import Field

from .base import Seconds, Section, Text


class Rvs(Section):
    level: int = Field(3, ge=1, le=5, description="The ROCm Validation Suite's own level, where it has levels.")
    args: list[Text] = Field([], description="Arguments in place of the level, such as [-c, my.conf].")
    seconds: Seconds = Field(3 * 3600, description="Seconds that it may take.")
