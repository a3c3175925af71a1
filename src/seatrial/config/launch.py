"""The keys of infra.launch."""

from pydantic import Field

from .base import Seconds, Section


class Launch(Section):
    port: int | None = Field(None, ge=1, le=65535, description="Your jobs' rendezvous port. By default, a free one.")
    seconds: Seconds = Field(20, description="Seconds within which the nodes must reach each other on it.")
