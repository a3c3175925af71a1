"""Writing files so that a reader never sees half of one, under names that are safe."""

import hashlib
import os
import re
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(text.encode(errors="replace"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def safe_name(text: str) -> str:
    """A file name for any text. Different texts get different names."""
    name = re.sub(r"[^\w.-]|^[.-]", "_", text, flags=re.ASCII)[:120]
    return name if name == text and name else f"{name}-{short_hash(text)}"
