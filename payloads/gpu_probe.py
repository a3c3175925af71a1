"""Tests one GPU. Each GPU has a process of its own, so that one which hangs or crashes is known by name."""

from __future__ import annotations

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from .gpu_card import Card
from .gpu_integrity import checksums, pattern_test
from .gpu_speed import matrix_tflops, memory_gb_s, operands
from .gpu_state import read_state
from .runtime import emit

LOAD_SECONDS = 1.2
SAMPLES = 3
BURN_IN_WINDOWS = 10


def main(args: dict[str, Any]) -> None:
    card = Card(args["index"])
    emit("gpu", **card.describe())
    for step in args["steps"]:
        emit("phase", name=step)
        if step == "speed":
            emit("speed", matrix=matrix_tflops(card), memory=memory_gb_s(card))
        elif step == "load":
            emit("load", **under_load(card, LOAD_SECONDS, SAMPLES))
        elif step == "integrity":
            emit("integrity", checksums=checksums(card), **pattern_test(card))
        elif step == "burn-in":
            for window in range(1, BURN_IN_WINDOWS + 1):
                emit("load", **under_load(card, args["seconds"] / BURN_IN_WINDOWS, 1))
                emit("integrity", checksums=checksums(card, 1), **pattern_test(card))
                emit("step", step=window, steps=BURN_IN_WINDOWS)
    emit("finished")


def under_load(card: Card, seconds: float, samples: int) -> dict[str, Any]:
    """Multiplies without rest while the driver is asked, since an idle GPU slows its PCIe link and is never hot."""
    left, right, out = operands(card, card.shapes()[0])
    first, wrong, times = left @ right, 0, list[float]()
    operations = 2 * out.numel() * left.shape[1]

    def sample() -> list[dict[str, Any]]:
        states = []
        for _ in range(samples):
            time.sleep(seconds / samples * 0.9)
            states.append(read_state())
        return states

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(1) as thread:
        states = thread.submit(sample)
        while not times or time.monotonic() < end or not states.done():
            times.append(card.seconds(lambda: torch.mm(left, right, out=out), 20))
            wrong += not torch.equal(out, first)
    sustained = operations / statistics.median(times[len(times) // 2 :]) / 1e12
    return {"sustained": sustained, "wrong": wrong, "states": states.result()}
