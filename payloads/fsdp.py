"""FSDP under Ray Train's TorchTrainer: a Qwen2-architecture model learns one batch of synthetic tokens."""

from __future__ import annotations

import os
import signal
import time
from typing import Any

from . import ray_cluster
from .runtime import collect_garbage_rarely, emit, job_dir


def main(args: dict[str, Any]) -> None:
    address = ray_cluster.start_node(args["ray"])
    if not args["ray"]["is_head"]:
        signal.pause()
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    ray_cluster.connect(address, args["ray"]["nodes"])
    emit("phase", name="starting Ray Train's workers")
    on_gpu = args["device"] == "cuda"
    TorchTrainer(
        train,
        train_loop_config={key: value for key, value in args.items() if key != "ray"},
        torch_config=TorchConfig(backend="nccl" if on_gpu else "gloo"),
        # Each node has one CPU for each of its ranks, so the ranks cannot gather on one.
        scaling_config=ScalingConfig(num_workers=args["world"], use_gpu=on_gpu, resources_per_worker={"CPU": 1}),
        run_config=RunConfig(storage_path=str(job_dir() / "results")),
    ).fit()
    emit("fit")


def train(args: dict[str, Any]) -> None:
    collect_garbage_rarely()
    _log_to_this_node()
    import ray.train.torch
    import torch
    import torch.distributed as dist
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from transformers import Qwen2Config, Qwen2ForCausalLM

    rank, world, device = dist.get_rank(), dist.get_world_size(), ray.train.torch.get_device()
    torch.manual_seed(0)
    model = Qwen2ForCausalLM(Qwen2Config(**args["model"], use_cache=False))
    mesh = init_device_mesh(device.type, (world,))
    for module in (*model.model.layers, model):
        fully_shard(module, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=args["learning_rate"])
    emit(
        "begin",
        rank=rank,
        world=world,
        device=device.type,
        parameters=sum(weight.numel() for weight in model.parameters()),
        held=sum(getattr(weight, "to_local", weight.detach)().numel() for weight in model.parameters()),
    )
    shape = (args["batch"], args["sequence"])
    tokens = torch.randint(model.config.vocab_size, shape, generator=torch.Generator().manual_seed(rank)).to(device)
    for step in range(1, args["steps"] + 1):
        started = time.monotonic()
        loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        value = loss.item()
        emit("step", rank=rank, step=step, steps=args["steps"], loss=value, seconds=time.monotonic() - started)
    ray.train.report({"loss": value})


def _log_to_this_node() -> None:
    """Ray would forward a rank's output to the driver, and drop the lines that look alike."""
    log = os.open(job_dir() / "log", os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
