"""Forks payloads from a process that has torch loaded and CUDA untouched, which saves each one the import."""

from __future__ import annotations

import contextlib
import gc
import os
import select
from pathlib import Path
from typing import Any

from .runtime import run
from .worker import reap, spawn_keeper, write_whole


def main(args: dict[str, Any]) -> None:
    # A payload that needs torch will say that it is missing.
    with contextlib.suppress(ImportError):
        import torch.distributed  # noqa: F401
    gc.freeze()
    keepers: dict[int, Path] = {}
    pending = b""
    while True:
        if select.select([0], [], [], 0.5)[0]:
            if not (data := os.read(0, 1 << 16)):
                return
            *lines, pending = (pending + data).split(b"\n")
            for job in (Path(os.fsdecode(line)) for line in lines):
                if not (job / "stop").exists():
                    keepers[spawn_keeper(job, lambda spec: run(spec["payload"]))] = job
        for pid, code in reap().items():
            if (ended := keepers.pop(pid, None)) and not (ended / "end").exists():
                write_whole(ended / "end", {"exit_code": code or 1})
