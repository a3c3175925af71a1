"""seatrial.yaml: its keys, and how it is read."""

from .load import load_config
from .schema import Config

__all__ = ["Config", "load_config"]
