"""The drill under Ray Train. Its FailureConfig restarts the workers, or else a RayJob restarts the whole cluster."""

from __future__ import annotations

from typing import Any

from .. import ray_cluster
from ..ray_train import fit
from .witness import watch_me


def main(args: dict[str, Any]) -> None:
    if "ray" in args:
        ray_cluster.drive(args["ray"], packages=())
    else:
        import ray

        ray.init(address="auto", log_to_driver=False)
    own = {key: value for key, value in args.items() if key != "ray"}
    fit(rank, own, world=args["world"], device=args["device"], retries=args["restarts"])


def rank(args: dict[str, Any]) -> None:
    import ray.train.torch

    from .train import train

    train(args, ray.train.torch.get_device(), watch_me(), {})
