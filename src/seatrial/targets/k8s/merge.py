"""Merges part of an object into it, much as `kubectl patch` would."""

import copy
from typing import Any

# A mount has a name too, but one volume may be mounted twice.
LIST_KEYS = ("mountPath", "name")
ADDED_LISTS = ("tolerations",)
# The entries of these name one source each, so two must not be blended.
WHOLE_ENTRIES = ("env", "volumes", "volumeMounts", "resourceClaims")


def merge(base: Any, patch: Any, field: str = "") -> Any:
    """A new value. Mappings merge and null removes a key; lists of named things merge by name; the rest is replaced."""
    if isinstance(patch, dict):
        merged = copy.deepcopy(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            merged[key] = merge(merged.get(key), value, key)
        return {key: value for key, value in merged.items() if value is not None}
    if isinstance(patch, list) and isinstance(base, list):
        if field in ADDED_LISTS:
            return base + [item for item in patch if item not in base]
        if key := next((key for key in LIST_KEYS if all(_has(item, key) for item in base + patch)), None):
            by_key = {item[key]: item for item in base}
            for item in patch:
                by_key[item[key]] = merge(None if field in WHOLE_ENTRIES else by_key.get(item[key]), item)
            return list(by_key.values())
    return copy.deepcopy(patch)


def _has(item: Any, key: str) -> bool:
    return isinstance(item, dict) and isinstance(item.get(key), str)
