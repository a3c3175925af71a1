"""The YAML catalog: causes, instance types, GPU models and floors."""

from .cause import Cause, causes, finding
from .tables import table

__all__ = ["Cause", "causes", "finding", "table"]
