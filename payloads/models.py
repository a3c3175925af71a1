"""The model of the training layer: from a shape, or from a folder with or without weights."""

from __future__ import annotations

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from .hub import model_folder
from .runtime import Unmet

WEIGHT_FILES = ("*.safetensors", "*.bin")


def configuration(args: dict[str, Any]) -> Any:
    if args["shape"]:
        return AutoConfig.for_model(**{"model_type": "qwen2", **args["shape"]})
    try:
        return AutoConfig.from_pretrained(model_folder(args["model"]))
    except (OSError, ValueError) as error:
        raise Unmet("model-not-trainable", f"{args['model']}: {str(error).splitlines()[0]}") from None


def has_weights(args: dict[str, Any]) -> bool:
    return not args["shape"] and any(any(model_folder(args["model"]).glob(name)) for name in WEIGHT_FILES)


def outline(args: dict[str, Any]) -> Any:
    """The model with no memory behind it."""
    config = configuration(args)
    try:
        with torch.device("meta"):
            return AutoModelForCausalLM.from_config(config)
    except ValueError:
        message = f"{args['model']} is a {config.model_type}, which is no causal language model."
        raise Unmet("model-not-trainable", message) from None


def load(args: dict[str, Any], device: Any) -> Any:
    """In the type that takes the least memory, since every rank holds all of it until it is sharded."""
    if has_weights(args):
        return AutoModelForCausalLM.from_pretrained(model_folder(args["model"]), dtype="auto")
    torch.manual_seed(0)
    if device.type == "cpu":
        return AutoModelForCausalLM.from_config(configuration(args), dtype=torch.float32)
    roomy = 4 * args["parameters"] < torch.cuda.mem_get_info(device)[0]
    with torch.device(device if roomy else "cpu"):
        return AutoModelForCausalLM.from_config(configuration(args), dtype=torch.bfloat16)


def blocks(model: Any) -> list[Any]:
    """The repeated layers, whatever the architecture calls them."""
    lists = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList)]
    return list(max(lists, key=count_parameters, default=[]))


def count_parameters(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())


def flops_per_token(model: Any, sequence: int) -> int | None:
    """Six for each weight that multiplies, and attention's own. None where only some experts work on a token."""
    config, layers = model.config.get_text_config(), blocks(model)
    if any("expert" in name for name, _ in model.named_parameters()):
        return None
    weights = sum(map(count_parameters, layers)) + count_parameters(model.get_output_embeddings())
    return int(6 * weights + 12 * len(layers) * config.hidden_size * sequence)
