"""What outlives a restart: the checkpoints, and marks for attempts, commits and faults that have fired."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist


def gather(value: Any) -> list[Any]:
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def serialize(state: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


class Store:
    """Making one is a collective. A mark on any node counts for all, so the nodes need share no disk."""

    def __init__(self, folder: Path, *, shared: bool) -> None:
        self._folder, self._shared, self._rank = folder, shared, dist.get_rank()
        (folder / "marks").mkdir(parents=True, exist_ok=True)
        views = gather((os.environ.get("SEATRIAL_NODE"), [path.name for path in (folder / "marks").iterdir()]))
        self.nodes = [node for node, _ in views]
        self._marks = {mark for _, marks in views for mark in marks}

    def marked(self, kind: str) -> list[int]:
        """As of the start of this attempt."""
        return [int(number) for name, _, number in (mark.partition("-") for mark in self._marks) if name == kind]

    def mark(self, kind: str, number: int) -> None:
        _write(self._folder / "marks" / f"{kind}-{number}", b"")

    def write_shard(self, step: int, data: bytes) -> None:
        _write(self._shard(step, self._rank), data)

    def save(self, step: int, data: bytes) -> None:
        """Commits only when every rank's shard is whole."""
        self.write_shard(step, data)
        if not self._shared:
            # A rank may come back on another node, so each node keeps every shard.
            shards, here = gather(data), self.nodes[self._rank]
            for rank, node in enumerate(self.nodes):
                if node != here and self._rank == self.nodes.index(here):
                    _write(self._shard(step, rank), shards[rank])
        dist.barrier()
        self.mark("committed", step)

    def latest(self) -> int:
        return max(self.marked("committed"), default=0)

    def load(self, step: int) -> dict[str, Any]:
        return dict(torch.load(self._shard(step, self._rank), map_location="cpu", weights_only=True))

    def _shard(self, step: int, rank: int) -> Path:
        return self._folder / f"step-{step}" / f"rank-{rank}.pt"


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
