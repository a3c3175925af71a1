"""The catalog's plain YAML files."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

_FASTEST_SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def table(name: str) -> Any:
    """The content of NAME.yaml. It is shared, so it must not be changed."""
    return yaml.load(Path(__file__).with_name(f"{name}.yaml").read_bytes(), _FASTEST_SAFE_LOADER)
