"""How fast one GPU multiplies and moves data. Each figure is the best of several short bursts."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .gpu_card import Card

BURSTS = 3
# Longer than the slice that a competing process would get, and too short to reach the power cap.
BURST_SECONDS = 0.015
REST_SECONDS = 0.03
MOST_REPEATS = 500


def best_seconds(card: Card, work: Callable[[], object], rest: float = 0) -> float:
    repeats = min(MOST_REPEATS, max(2, round(BURST_SECONDS / card.seconds(work, 1))))
    times = []
    for _ in range(BURSTS):
        time.sleep(rest)
        times.append(card.seconds(work, repeats))
    return min(times)


def operands(card: Card, shape: tuple[int, int, int]) -> tuple[Any, Any, Any]:
    """Laid out as a linear layer has them, and random: zeros draw less power, and so run faster."""
    rows, columns, depth = shape
    left, right, out = (
        torch.randn(size, device=card.device, dtype=card.half)
        for size in ((rows, depth), (columns, depth), (rows, columns))
    )
    return left, right.T, out


def matrix_tflops(card: Card) -> float:
    rates = []
    for shape in card.shapes():
        left, right, out = operands(card, shape)
        seconds = best_seconds(card, partial(torch.mm, left, right, out=out), REST_SECONDS)
        rates.append(2 * shape[0] * shape[1] * shape[2] / seconds / 1e12)
    return max(rates)


def memory_gb_s(card: Card) -> float:
    """Bytes read plus bytes written, by the better of a copy and a sum of two arrays."""
    count = min(card.block_bytes * 8, card.memory()[0] // 4) // 4
    first, second, out = (torch.rand(count, device=card.device) for _ in range(3))
    copy = 2 * out.nbytes / best_seconds(card, lambda: out.copy_(first))
    add = 3 * out.nbytes / best_seconds(card, lambda: torch.add(first, second, out=out))
    return float(max(copy, add)) / 1e9
