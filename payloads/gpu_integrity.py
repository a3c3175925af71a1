"""Whether one GPU keeps what is written to it, and gives the same bits for the same computation."""

from __future__ import annotations

import contextlib
import hashlib
from typing import Any

import torch

from .gpu_card import Card

CHECKSUM_REPEATS = 8
LAYERS = 4
GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # odd, so its multiples are all different, and rich in both ones and zeros
ALTERNATING = 0x5555555555555555


def scrambled(count: int, device: Any) -> Any:
    return torch.arange(count, device=device).mul_(GOLDEN)


def pattern_test(card: Card) -> dict[str, int]:
    """Fills the free memory, then reads it back. Each word is unlike the rest, so a wrong address shows too."""
    free, total = card.memory()
    base = scrambled(card.block_bytes // 8, card.device)
    blocks, wrong = [], torch.zeros((), dtype=torch.int64, device=card.device)
    room = torch.empty(card.spare_bytes, dtype=torch.uint8, device=card.device)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        for _ in range((free - card.spare_bytes) // card.block_bytes - 2):
            blocks.append(torch.empty_like(base))
    del room
    for pattern in (0, ~0, ALTERNATING, ~ALTERNATING):
        for number, block in enumerate(blocks):
            torch.bitwise_xor(base, pattern ^ number, out=block)
        for number, block in enumerate(blocks):
            wrong += torch.count_nonzero(block.bitwise_xor_(base) != pattern ^ number)
    return {"wrong": int(wrong), "tested": len(blocks) * card.block_bytes, "free": free, "total": total}


def checksums(card: Card, repeats: int = CHECKSUM_REPEATS) -> list[str]:
    """The same small network, run several times in half and in single precision."""
    torch.backends.cuda.matmul.allow_tf32 = False
    generator = torch.Generator(card.device).manual_seed(0)
    start, weights = (torch.randn(card.side, card.side, device=card.device, generator=generator) for _ in range(2))
    weights /= card.side**0.5
    places = scrambled(card.side**2, card.device).bitwise_or_(1)
    found = []
    for _ in range(repeats):
        sums = []
        for kind, bits in ((card.half, torch.int16), (torch.float32, torch.int32)):
            values, layer = start.to(kind), weights.to(kind)
            for _ in range(LAYERS):
                product = values @ layer
                values = torch.nn.functional.layer_norm(torch.tanh(product), (card.side,))
                # Integers add up alike in any order, and with odd weights any one flipped bit changes the sum.
                sums += [(one.view(bits).flatten() * places).sum() for one in (product, values)]
        found.append(hashlib.sha256(str(torch.stack(sums).tolist()).encode()).hexdigest()[:16])
    return found
