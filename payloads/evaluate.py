"""Answers the held-out problems with the base model, and again with the adapter loaded from disk."""

from __future__ import annotations

from typing import Any

import torch
from peft import PeftModel, get_peft_model_state_dict
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from .distributed import digest, use_device
from .problems import read_problems
from .runtime import emit, work_dir

BATCH = 100


def main(args: dict[str, Any]) -> None:
    device, task = use_device(args["device"]), work_dir() / args["task"]
    problems = read_problems(task / "held-out.jsonl")
    prompts = [problem["prompt"] for problem in problems]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(task / "model", padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(task / "model").to(device)
    emit("phase", name="asking the base model")
    before = complete(model, tokenizer, prompts, args["answer_tokens"])
    model = PeftModel.from_pretrained(model, work_dir() / args["adapter"], torch_device=str(device))
    emit("phase", name="asking the trained model")
    after = complete(model, tokenizer, prompts, args["answer_tokens"])
    trained_on = {problem["prompt"] for problem in read_problems(task / "training.jsonl")}
    answers = [
        {**problem, "before": old, "after": new, "trained_on": problem["prompt"] in trained_on}
        for problem, old, new in zip(problems, before, after, strict=True)
    ]
    emit("answers", weights=digest(get_peft_model_state_dict(model)), answers=answers)


def complete(model: Any, tokenizer: Any, prompts: list[str], tokens: int) -> list[str]:
    completions: list[str] = []
    for start in range(0, len(prompts), BATCH):
        batch = tokenizer(prompts[start : start + BATCH], return_tensors="pt", padding=True).to(model.device)
        with torch.no_grad():
            output = model.eval().generate(
                input_ids=batch.input_ids, attention_mask=batch.attention_mask, max_new_tokens=tokens, do_sample=False
            )
        completions += tokenizer.batch_decode(output[:, batch.input_ids.shape[1] :], skip_special_tokens=True)
    return completions
