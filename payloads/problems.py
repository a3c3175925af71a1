"""Problems: generated at a difficulty, or read from a user's rows."""

from __future__ import annotations

import itertools
import json
import random
import re
import string
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from .answers import INSTRUCTIONS, final_answer
from .runtime import Unmet

Problem = dict[str, str]
LEVELS = range(1, 6)
PROMPT_COLUMNS = ("prompt", "question", "problem", "input")
ANSWER_COLUMNS = ("answer", "expected_answer", "output", "solution")
DRAWS_PER_PROBLEM = 50


def sums(seed: int, form: str) -> list[Problem]:
    """All 800 sums of a two-digit and a one-digit number that have two-digit answers, shuffled."""
    pairs = itertools.product(range(10, 90), range(10))
    problems = [{"prompt": form.format(a, b), "answer": str(a + b), "category": "arithmetic"} for a, b in pairs]
    random.Random(seed).shuffle(problems)
    return problems


def _number(chance: random.Random, level: int) -> int:
    return chance.randint(2, 6 * 5**level)


def _arithmetic(chance: random.Random, level: int) -> tuple[str, object]:
    a, b, c, factor = *(_number(chance, level) for _ in range(3)), chance.randint(2, 3**level)
    if level == 1:
        return f"What is {a} + {b} - {c}?", a + b - c
    return f"What is {a} * {factor} + {b} - {c}?", a * factor + b - c


def _word_problem(chance: random.Random, level: int) -> tuple[str, object]:
    goods = chance.choice(["apples", "bolts", "books", "candles", "pencils", "tiles"])
    stock = _number(chance, level)
    story = [f"A shop has {stock} {goods}."]
    for _ in range(1 + level // 2):
        boxes, each = chance.randint(2, 4 * level), _number(chance, level - 1)
        sold = chance.randint(2, stock + boxes * each)
        story.append(f"It gets {boxes} boxes of {each} {goods} and then sells {sold} {goods}.")
        stock += boxes * each - sold
    return " ".join([*story, f"How many {goods} does it have now?"]), stock


def _fractions(chance: random.Random, level: int) -> tuple[str, object]:
    bottoms = [chance.randint(2, 9 + 3 * level) for _ in range(2 + level // 4)]
    terms = [f"{chance.randint(1, bottom - 1)}/{bottom}" for bottom in bottoms]
    return f"What is {' + '.join(terms)}, as one fraction?", sum(map(Fraction, terms))


def _algebra(chance: random.Random, level: int) -> tuple[str, object]:
    x, a, b, c = _number(chance, level), chance.randint(2, 6 * level), _number(chance, level), chance.randint(2, 9)
    if level < 3:
        return f"Solve for x: {a}x + {b} = {a * x + b}", x
    return f"Solve for x: {a + c}(x + {b}) = {c}x + {a * x + (a + c) * b}", x


def _reasoning(chance: random.Random, level: int) -> tuple[str, object]:
    first, step, growth = _number(chance, level), _number(chance, level), chance.randint(0, 3 * (level - 1))
    shown, place = 4, 5 + level // 2
    terms = [first + n * step + growth * n * (n - 1) // 2 for n in range(place)]
    return f"A sequence begins {', '.join(map(str, terms[:shown]))}. What is its term number {place}?", terms[-1]


def _instruction(chance: random.Random, level: int) -> tuple[str, object]:
    letters = chance.sample(string.ascii_lowercase, 2 + level)
    order, answer = chance.choice(
        [
            ("in capitals, separated by spaces", " ".join(letters).upper()),
            ("joined by hyphens", "-".join(letters)),
            ("in reverse order, separated by spaces", " ".join(reversed(letters))),
        ]
    )
    return f"Write the letters {' '.join(letters)} {order}. Write nothing else.", answer


MAKERS: dict[str, Callable[[random.Random, int], tuple[str, object]]] = {
    "arithmetic": _arithmetic,
    "word problems": _word_problem,
    "fractions": _fractions,
    "algebra": _algebra,
    "reasoning": _reasoning,
    INSTRUCTIONS: _instruction,
}
MATH = [category for category in MAKERS if category != INSTRUCTIONS]


def generate(
    categories: Sequence[str], level: int, count: int, seed: str, avoid: Iterable[Problem] = ()
) -> list[Problem]:
    """`count` distinct problems, from each category in turn. Fewer if the level does not hold so many."""
    chance, seen, problems = random.Random(seed), {problem["prompt"] for problem in avoid}, []
    for category in itertools.islice(itertools.cycle(categories), count):
        for _ in range(DRAWS_PER_PROBLEM):
            prompt, answer = MAKERS[category](chance, level)
            if prompt not in seen:
                seen.add(prompt)
                problems.append({"prompt": prompt, "answer": str(answer), "category": category})
                break
    return problems


def from_rows(lines: Iterable[str], source: str, prompt_column: str | None, answer_column: str | None) -> list[Problem]:
    """A user's JSON Lines. A repeated prompt is kept once, so that it cannot be both trained on and held out."""
    problems: dict[str, Problem] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                row = json.loads(line)
                if not isinstance(row, dict):
                    raise ValueError("it is not a JSON object")
                prompt = _cell(row, prompt_column, PROMPT_COLUMNS, "prompt_column")
                answer = final_answer(_cell(row, answer_column, ANSWER_COLUMNS, "answer_column"))
            except ValueError as error:
                raise Unmet("problems-unusable", f"{source}, line {number}: {error}") from None
            problem = {"prompt": prompt, "answer": answer, "category": str(row.get("category") or "your problems")}
            problems.setdefault(" ".join(prompt.split()), problem)
    return list(problems.values())


def _cell(row: dict[str, Any], column: str | None, usual: Sequence[str], key: str) -> str:
    name = column or next((name for name in usual if name in row), usual[0])
    if name not in row:
        raise ValueError(f"no column {name!r} among {', '.join(row)}; set grpo.{key}")
    value = row[name]
    if isinstance(value, list):  # a conversation
        value = "\n".join(
            str(turn.get("content")) for turn in value if isinstance(turn, dict) and turn.get("role") == "user"
        )
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError(f"{name!r} holds no text or number")
    return str(value).strip()


def write_problems(path: Path, problems: list[Problem]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(problem) + "\n" for problem in problems))


def read_problems(path: Path) -> list[Problem]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def text_of(problem: Problem) -> str:
    """What the model is given."""
    return problem.get("text", problem["prompt"])


def reply_in(completion: str, style: str) -> str:
    """A model that continues plain text goes on to questions of its own, so its reply is its first sentence."""
    return completion if style == "chat" else re.split(r"\n|\.\s", completion.strip())[0]
