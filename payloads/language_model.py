"""Loads the model of a GRPO task, and asks it things."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from .hub import model_folder
from .problems import Problem, reply_in, text_of
from .runtime import work_dir

TINY = "tiny"
BATCH = 100


def base_folder(args: dict[str, Any]) -> Path:
    return work_dir() / str(args["task"]) / "model" if args["model"] == TINY else model_folder(args["model"])


def uses_bf16(args: dict[str, Any]) -> bool:
    """Not on a T4 or a V100, which only emulate it."""
    wanted = args["model"] != TINY and args["device"] == "cuda"
    return bool(wanted and torch.cuda.is_bf16_supported(including_emulation=False))


def load_model(folder: Path, args: dict[str, Any], **options: Any) -> Any:
    # cuDNN's attention builds a kernel for every new length, which in generation is every token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    dtype = torch.bfloat16 if uses_bf16(args) else torch.float32
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, **options)


def load_tokenizer(folder: Path) -> Any:
    # AutoTokenizer would swap a tokenizer that is defined by its file alone for that of the model's family.
    settings = folder / "tokenizer_config.json"
    named = json.loads(settings.read_bytes()).get("tokenizer_class") if settings.exists() else None
    kind = PreTrainedTokenizerFast if named in ("PreTrainedTokenizerFast", "TokenizersBackend") else AutoTokenizer
    tokenizer = kind.from_pretrained(folder, padding_side="left")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def ask(model: Any, tokenizer: Any, problems: list[Problem], tokens: int, *, sample: bool = False) -> list[str]:
    """Greedy replies, or samples as GRPO draws them. The model's own sampling settings are set aside."""
    sampling = {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if sample else {}
    replies: list[str] = []
    for start in range(0, len(problems), BATCH):
        some = problems[start : start + BATCH]
        batch = tokenizer(list(map(text_of, some)), return_tensors="pt", padding=True).to(model.device)
        with torch.no_grad():
            output = model.eval().generate(
                input_ids=batch.input_ids,
                attention_mask=batch.attention_mask,
                max_new_tokens=tokens,
                pad_token_id=tokenizer.pad_token_id,
                repetition_penalty=1.0,
                use_cache=True,
                do_sample=sample,
                **sampling,
            )
        texts = tokenizer.batch_decode(output[:, batch.input_ids.shape[1] :], skip_special_tokens=True)
        replies += [reply_in(text, problem.get("style", "plain")) for text, problem in zip(texts, some, strict=True)]
    return replies
