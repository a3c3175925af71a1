"""The keys of the recovery drills."""

from pydantic import Field

from .base import Seconds, Section


class Recovery(Section):
    max_restarts: int = Field(3, ge=0, description="Restarts that the launcher may use.")
    max_seconds: Seconds = Field(120, description="The longest time from a fault to the next finished step.")
