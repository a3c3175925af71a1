"""Math problems, and the files that hold them."""

from __future__ import annotations

import json
import random
from pathlib import Path


def sums(seed: int) -> list[dict[str, str]]:
    """All 800 sums of a two-digit and a one-digit number that have two-digit answers, shuffled."""
    problems = [{"prompt": f"{a}+{b}=", "answer": str(a + b)} for a in range(10, 90) for b in range(10)]
    random.Random(seed).shuffle(problems)
    return problems


def write_problems(path: Path, problems: list[dict[str, str]]) -> None:
    path.write_text("".join(json.dumps(problem) + "\n" for problem in problems))


def read_problems(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
