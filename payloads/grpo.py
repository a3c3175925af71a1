"""One rank of TRL's GRPOTrainer with a LoRA adapter and a math-correctness reward."""

from __future__ import annotations

import math
import os
import statistics
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from datasets import Dataset
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, TrainerCallback, set_seed
from trl import GRPOConfig, GRPOTrainer

from .distributed import digest, join_group
from .problems import read_problems
from .runtime import emit, job_dir, work_dir

COMMITTED = "committed"
LORA_TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


class Witness(TrainerCallback):
    """Gives the reward, reports every step, and commits checkpoints."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self.rank = dist.get_rank()
        self.rewards: list[float] = []
        self.last_step_at = time.monotonic()

    def correctness(self, completions: list[str], answer: list[str], **_: Any) -> list[float]:
        self.rewards = [float(said.strip() == right) for said, right in zip(completions, answer, strict=True)]
        return self.rewards

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        weights = digest(get_peft_model_state_dict(model))
        device = next(model.parameters()).device.type
        emit("begin", rank=self.rank, world=dist.get_world_size(), device=device, at=state.global_step, weights=weights)
        self.last_step_at = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        now = time.monotonic()
        emit(
            "step",
            rank=self.rank,
            step=state.global_step,
            steps=state.max_steps,
            reward=statistics.fmean(self.rewards),
            reward_spread=max(self.rewards) - min(self.rewards),
            seconds=now - self.last_step_at,
        )
        self.last_step_at = now

    def on_save(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        """Trainer writes straight into the final folder, and would resume from half of one."""
        dist.barrier()
        if args.should_save:
            Path(args.output_dir, f"checkpoint-{state.global_step}", COMMITTED).touch()
        dist.barrier()
        emit("committed", rank=self.rank, at=state.global_step, weights=digest(get_peft_model_state_dict(model)))

    def newest_checkpoint(self, folder: Path) -> str | None:
        """The newest that every rank can see committed."""
        steps = [int(marker.parent.name.rpartition("-")[2]) for marker in folder.glob(f"checkpoint-*/{COMMITTED}")]
        agreed = torch.tensor(max(steps, default=0), device=self.device)
        dist.all_reduce(agreed, dist.ReduceOp.MIN)
        return str(folder / f"checkpoint-{int(agreed)}") if agreed else None


class Heartbeat(TrainerCallback):
    """Tells ft_launcher of each finished step. A timer would beat through a hang."""

    def __init__(self) -> None:
        from nvidia_resiliency_ext.fault_tolerance import RankMonitorClient

        self.client = RankMonitorClient()
        self.client.init_workload_monitoring()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.client.send_heartbeat()
        emit("heartbeat", rank=dist.get_rank(), at=state.global_step)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.client.shutdown_workload_monitoring()


class AwaitKill(TrainerCallback):
    """Holds the last rank at a step, once, so that the kill lands there however short a step is."""

    def __init__(self, step: int) -> None:
        # Ranks may change nodes in a restart, so each place on a node remembers that it has run.
        marker = job_dir() / f"started-{os.environ['LOCAL_RANK']}"
        self.step = step if not marker.exists() and dist.get_rank() == dist.get_world_size() - 1 else None
        marker.touch()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step == self.step:
            emit("holding", rank=dist.get_rank(), at=self.step)
            time.sleep(120)


def main(args: dict[str, Any]) -> None:
    device = join_group(args["device"], args["timeout"])
    task, output = work_dir() / args["task"], work_dir() / args["output"]
    witness = Witness(device)
    callbacks: list[Any] = [witness]
    if "FT_RANK_MONITOR_IPC_SOCKET" in os.environ:
        callbacks.append(Heartbeat())
    if args["hold_at"]:
        callbacks.append(AwaitKill(args["hold_at"]))
    set_seed(args["seed"])
    trainer = GRPOTrainer(
        model=AutoModelForCausalLM.from_pretrained(task / "model"),
        processing_class=PreTrainedTokenizerFast.from_pretrained(task / "model"),
        reward_funcs=witness.correctness,
        train_dataset=Dataset.from_list(read_problems(task / "training.jsonl")),
        peft_config=LoraConfig(r=8, lora_alpha=16, target_modules=LORA_TARGETS, task_type="CAUSAL_LM"),
        callbacks=callbacks,
        args=_settings(args, output),
    )
    trainer.train(resume_from_checkpoint=witness.newest_checkpoint(output))
    trainer.save_model(output / "adapter")
    weights = get_peft_model_state_dict(trainer.model)
    emit(
        "end",
        rank=witness.rank,
        at=trainer.state.global_step,
        weights=digest(weights),
        finite=all(bool(tensor.isfinite().all()) for tensor in weights.values()),
        saved=digest(load_file(output / "adapter/adapter_model.safetensors")) if trainer.args.should_save else None,
    )
    dist.barrier()
    dist.destroy_process_group()


def _settings(args: dict[str, Any], output: Path) -> Any:
    prompts_per_rank = math.ceil(args["prompts"] / dist.get_world_size())
    return GRPOConfig(
        output_dir=str(output),
        use_cpu=args["device"] == "cpu",
        max_steps=args["steps"],
        learning_rate=args["learning_rate"],
        seed=args["seed"],
        num_generations=args["generations"],
        per_device_train_batch_size=prompts_per_rank * args["generations"],
        max_completion_length=args["answer_tokens"],
        beta=0,
        bf16=False,
        gradient_checkpointing=False,
        ddp_find_unused_parameters=False,
        save_steps=args["save_every"],
        save_on_each_node=not args["shared_storage"],
        report_to="none",
        disable_tqdm=True,
    )
