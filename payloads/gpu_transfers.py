"""Copies between the host and each GPU, and between GPUs. One runs at a time, since they may share a PCIe switch."""

from __future__ import annotations

from typing import Any

import torch

from .gpu_card import Card
from .gpu_integrity import scrambled
from .gpu_speed import best_seconds
from .runtime import emit


def main(args: dict[str, Any]) -> None:
    cards = [Card(index) for index in range(args["count"])]
    host = cards[0].host_block()
    landings = [torch.empty_like(host, device=card.device) for card in cards]
    for index, card in enumerate(cards):
        sent = scrambled(len(host), card.device).add_(index)
        to_host = _gb_s(card, host, sent)
        to_device = _gb_s(card, landings[index], host)
        peers = {str(other): _gb_s(card, landings[other], sent) for other in range(len(cards)) if other != index}
        wrong = sum(int((landing.to(card.device) != sent).sum()) for landing in landings)
        emit("transfers", index=index, to_host=to_host, to_device=to_device, peers=peers, wrong=wrong)


def _gb_s(card: Card, target: Any, source: Any) -> float:
    return float(source.nbytes) / best_seconds(card, lambda: target.copy_(source, non_blocking=True)) / 1e9
