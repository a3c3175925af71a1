"""The undisturbed run that every drill must equal, a repeat of it, and a control that loses its optimizer state."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist

from ..distributed import join_group
from ..runtime import emit
from .model import Trainee


def main(args: dict[str, Any]) -> None:
    device = join_group(args["device"], args["join_seconds"])
    for name in ("undisturbed", "repeat", "control"):
        trainee, losses = Trainee(args, device), []
        for step in range(1, args["steps"] + 1):
            losses.append(trainee.step())
            # At the last checkpoint, the loss has the least time to show.
            if name == "control" and step == args["steps"] - args["save_every"]:
                for replica in trainee.replicas.values():
                    replica.optimizer.state.clear()
        place = {"rank": dist.get_rank(), "world": dist.get_world_size(), "device": device.type}
        emit(name, **place, losses=losses, weights=trainee.summary())
    dist.barrier()
    dist.destroy_process_group()
