"""The drill under Ray Train, whose FailureConfig restarts the workers."""

from __future__ import annotations

from typing import Any

from .. import ray_cluster
from ..runtime import collect_garbage_rarely, work_dir
from .witness import watch_me


def main(args: dict[str, Any]) -> None:
    ray_cluster.drive(args["ray"])
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    on_gpu = args["device"] == "cuda"
    TorchTrainer(
        rank,
        train_loop_config={key: value for key, value in args.items() if key != "ray"},
        torch_config=TorchConfig(backend="nccl" if on_gpu else "gloo", timeout_s=int(args["join_seconds"])),
        scaling_config=ScalingConfig(num_workers=args["world"], use_gpu=on_gpu, resources_per_worker={"CPU": 1}),
        run_config=RunConfig(
            storage_path=str(work_dir() / args["folder"] / "ray"),
            failure_config=FailureConfig(max_failures=args["restarts"]),
        ),
    ).fit()


def rank(args: dict[str, Any]) -> None:
    collect_garbage_rarely()
    import ray.train.torch

    from .train import train

    train(args, ray.train.torch.get_device(), watch_me(), {})
