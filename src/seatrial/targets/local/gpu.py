"""One GPU of this machine."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Gpu:
    id: str  # as the vendor's *_VISIBLE_DEVICES takes it
    model: str
    busy: str | None = None
    vendor: Literal["nvidia", "amd"] = "nvidia"
