"""GRPO's peak memory and step time at the default model's size, in the worst case, with nothing downloaded.

    python benchmarks/grpo_memory.py [--shape qwen2.5-1.5b] [--seconds 600] [--report-dir reports]

The weights are random, every prompt is as long as allowed, and no completion ends early. Each token reads as 0 or 1,
so rewards vary and the adapter is really trained, saved, loaded and evaluated. It exits 1 if a rank would not fit a
24 GB card, or if a check does not get through.
"""

import argparse
import json
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from seatrial.catalog import table

# An A10G or an L4 offers 22.0 GiB or more, and CUDA's context and NCCL take some outside torch's allocator.
LIMIT_GIB = 20.5


def make_model(folder: Path, shape: dict) -> None:
    import torch
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen2Config

    words = ["<end>", *string.printable]
    words += [f"\n{index % 2}#{index}" for index in range(len(words), shape["vocab_size"])]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="<end>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("[\\s\\S]"), "isolated")
    tokenizer.decoder = decoders.Sequence([decoders.Replace(Regex("#\\d+"), ""), decoders.Fuse()])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>").save_pretrained(folder)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        config = Qwen2Config(**shape, eos_token_id=0, pad_token_id=0)
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def make_problems(path: Path, letters: int) -> None:
    chance = random.Random(0)
    rows = ({"prompt": "".join(chance.choices(string.ascii_letters, k=letters)), "answer": 1} for _ in range(300))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", default="qwen2.5-1.5b", help="a model of the catalog; `tiny` is a dry run")
    parser.add_argument("--seconds", type=float, default=600, help="the run's deadline")
    parser.add_argument("--report-dir", type=Path, default=Path("reports"))
    parser.add_argument("--make", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make:
        make_model(options.make, table("models")[options.shape]["shape"])
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        model, problems, config = (Path(scratch, name) for name in ("model", "problems.jsonl", "seatrial.yaml"))
        # In a process of its own, or the run would find the GPU in use.
        subprocess.run([sys.executable, __file__, f"--shape={options.shape}", f"--make={model}"], check=True)
        recipe, dry = table("grpo")["any_model"], options.shape == "tiny"
        make_problems(problems, 20 if dry else recipe["prompt_tokens"] - len(recipe["plain_form"]))
        grpo = {"model": str(model), "data": str(problems), "steps": 3, "answer_tokens": 4 if dry else None}
        settings = {"grpo": grpo, "evaluation": {"per_category": 0}, "timeouts": {"run": options.seconds}}
        config.write_text(json.dumps(settings))
        run = ["run", "grpo.run", "evaluation", f"--config={config}", f"--report-dir={options.report_dir}"]
        code = subprocess.run([sys.executable, "-m", "seatrial", *run, "--target=local"]).returncode
    check = json.loads((options.report_dir / "latest/run.json").read_bytes())["checks"][0]
    figures = {metric["name"]: metric["value"] for metric in check["metrics"]}
    print(json.dumps({**figures, "steps": check["details"].get("rewards")}))
    return int(code != 0 or figures.get("peak_memory", 0) > LIMIT_GIB)


if __name__ == "__main__":
    sys.exit(main())
