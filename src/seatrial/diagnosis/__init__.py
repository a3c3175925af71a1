"""From any log to the root cause, the node and the fix."""

from .engine import diagnose
from .model import Diagnosis, Process
from .source import Source, find_sources

__all__ = ["Diagnosis", "Process", "Source", "diagnose", "find_sources"]
