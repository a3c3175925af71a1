"""Whether a reply gives the right answer. GRPO's reward and the evaluation's judge both ask here."""

from __future__ import annotations

import re
from fractions import Fraction

INSTRUCTIONS = "instruction following"
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:/\d+)?|(?<![\w.])-?\.\d+")
_MARKER = re.compile(r"####|\banswer(?: is:?|:)", re.IGNORECASE)
_FRACTION = re.compile(r"\\[dt]?frac\s*(?:\{\s*(-?\d+)\s*\}|(\d))\s*(?:\{\s*(\d+)\s*\}|(\d))")
_DECORATION = re.compile(r"\\(?:text\w*|mathrm|left|right|[!,;()\[\]$%])|\^\{?\\circ\}?|[$%]")
_EMPHASIS = re.compile(r"(?<![\d*])\*+|\*+(?![\d*])")  # stars between digits multiply
# Beside these, a number is part of an expression, such as 2\sqrt{x}, and not the value.
_SYMBOLIC = re.compile(r"[\\^+/√π<>]|\d[A-Za-z]\b|\bnot\b")
MAX_DIGITS = 100


def is_correct(reply: str, answer: str, category: str = "") -> bool:
    """Compares the one value that the reply settles on. A right value that is only mentioned does not count."""
    if category == INSTRUCTIONS:
        return reply.strip() == answer
    said, wanted = _plain(final_answer(reply)), _plain(answer)
    if _NUMBER.fullmatch(wanted) and (value := _value(wanted)) is not None:
        return not re.search(r"\bor\b", said) and _value(said.rpartition("=")[2]) == value
    return bool(wanted) and "".join(said.casefold().split()) == "".join(wanted.casefold().split())


def final_answer(reply: str) -> str:
    """The last \\boxed{}, else what follows the last `####` or `answer is`, else the last line."""
    if (start := reply.rfind("\\boxed{")) >= 0:
        depth, inside = 1, reply[start + len("\\boxed{") :]
        for index, character in enumerate(inside):
            depth += (character == "{") - (character == "}")
            if not depth:
                return inside[:index].strip()
        return ""  # cut off in the middle of the answer
    *before, rest = _MARKER.split(reply)
    lines = rest.strip().splitlines() or [""]
    return lines[0 if before else -1].strip()


def _plain(text: str) -> str:
    text = _FRACTION.sub(lambda match: f" {match[1] or match[2]}/{match[3] or match[4]}", text)
    text = _DECORATION.sub("", text.replace("{,}", ",").replace("\u2212", "-"))
    text = _EMPHASIS.sub("", text)
    return re.sub(r"\s*/\s*", "/", re.sub(r"(?<![\w)])-\s+", "-", text)).strip().removesuffix(".").strip()


def _value(text: str) -> Fraction | None:
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1 or len(numbers[0]) > MAX_DIGITS or _SYMBOLIC.search(text.replace(numbers[0], "0")):
        return None
    top, _, bottom = numbers[0].replace(",", "").partition("/")
    return Fraction(top) / int(bottom or 1) if int(bottom or 1) else None
