"""A small regression model, trained once under each strategy on one stream of batches."""

from __future__ import annotations

from typing import Any

import torch
import torch._dynamo  # the optimizer would import it later, inside the time to reload
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from ..distributed import digest

SAMPLE_SIZE = 256


def local(tensor: Any) -> Any:
    """This rank's part of a tensor that may be sharded. It shares the tensor's memory."""
    tensor = tensor.detach()
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


class Replica:
    """The model under one strategy, with its optimizer."""

    def __init__(self, strategy: str, recipe: dict[str, Any], device: Any) -> None:
        torch.manual_seed(0)
        width = recipe["width"]
        blocks = [nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(recipe["layers"])]
        self.model = nn.Sequential(*blocks, nn.Linear(width, width)).to(device)
        if strategy == "fsdp":
            mesh = init_device_mesh(device.type, (dist.get_world_size(),))
            for module in (*blocks, self.model):
                fully_shard(module, mesh=mesh)
        else:
            # Otherwise DDP reorders its buckets after one step, and so sums in another order after each restart.
            self.model = nn.parallel.DistributedDataParallel(self.model, find_unused_parameters=True)
        self.weights = list(self.model.parameters())
        self.optimizer = torch.optim.AdamW(self.weights, lr=recipe["learning_rate"])

    def step(self, inputs: Any, targets: Any) -> float:
        loss = nn.functional.mse_loss(self.model(inputs), targets)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.item())

    def state(self) -> dict[str, dict[str, Any]]:
        moments = self.optimizer.state_dict()["state"]
        return {
            "weights": {str(index): local(weight) for index, weight in enumerate(self.weights)},
            "optimizer": {f"{index}.{name}": local(one) for index in moments for name, one in moments[index].items()},
        }

    def load(self, weights: dict[str, Any], optimizer: dict[str, Any]) -> None:
        moments: dict[int, dict[str, Any]] = {}
        for index, weight in enumerate(self.weights):
            local(weight).copy_(weights[str(index)])
            moments[index] = {"step": optimizer[f"{index}.step"]}
            for name in ("exp_avg", "exp_avg_sq"):
                moments[index][name] = torch.zeros_like(weight)
                local(moments[index][name]).copy_(optimizer[f"{index}.{name}"])
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})

    def summary(self) -> dict[str, Any]:
        """Enough of the weights to tell equal from close, and close from wrong."""
        weights = self.state()["weights"]
        flat = torch.cat([one.flatten() for one in weights.values()])
        return {"digest": digest(weights), "sample": flat[:: len(flat) // SAMPLE_SIZE | 1].tolist()}


class Trainee:
    """All that a checkpoint must hold: each replica, and the position in this rank's data."""

    def __init__(self, args: dict[str, Any], device: Any) -> None:
        self._recipe, self._device = args["recipe"], device
        self._data = torch.Generator().manual_seed(dist.get_rank())
        self.replicas = {strategy: Replica(strategy, self._recipe, device) for strategy in args["strategies"]}

    def step(self) -> dict[str, float]:
        inputs = torch.randn(self._recipe["batch"], self._recipe["width"], generator=self._data).to(self._device)
        targets = inputs.roll(1, dims=1).tanh()
        return {strategy: replica.step(inputs, targets) for strategy, replica in self.replicas.items()}

    def state(self) -> dict[str, dict[str, Any]]:
        state = {"data position": {"generator": self._data.get_state()}}
        for strategy, replica in self.replicas.items():
            state |= {f"{strategy} {part}": tensors for part, tensors in replica.state().items()}
        return state

    def load(self, state: dict[str, dict[str, Any]]) -> None:
        self._data.set_state(state["data position"]["generator"])
        for strategy, replica in self.replicas.items():
            replica.load(state[f"{strategy} weights"], state[f"{strategy} optimizer"])

    def digests(self) -> dict[str, str]:
        return {part: digest(tensors) for part, tensors in self.state().items()}

    def summary(self) -> dict[str, dict[str, Any]]:
        return {strategy: replica.summary() for strategy, replica in self.replicas.items()}
