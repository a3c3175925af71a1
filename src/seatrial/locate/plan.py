"""Which pairs to measure next. The same readings always give the same plan."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from .model import Pair, Result

Rule = Callable[[str, str], bool]


def plan_round(nodes: Sequence[str], known: Result, switches: Mapping[str, str | None] | None = None) -> list[Pair]:
    """Disjoint pairs, or none once the search is over.

    The first round stays inside switches. After it, each doubtful node meets a cleared one, and the rest cross between
    switches. Slow pairs alone look alike, so even a clean round is followed by another. Three nodes try every pair.
    """
    if known.settled and known.rounds >= {2: 1, 3: 3}.get(len(nodes), 2):
        return []
    switch, cleared = (switches or {}).get, set(known.cleared)
    met = {frozenset(reading.pair) for reading in known.readings}
    hung = {frozenset(reading.pair) for reading in known.readings if reading.value is None}
    turns = Counter(node for reading in known.readings for node in reading.pair)
    order = list(nodes)
    if known.rounds:
        random.Random(known.rounds).shuffle(order)
    order.sort(key=lambda node: turns[node])
    free, pairs = dict.fromkeys(order), []

    def match(firsts: Sequence[str], seconds: Sequence[str], rule: Rule, avoid: set[frozenset[str]]) -> None:
        waiting = {node: None for node in seconds if node in free}
        for first in firsts:
            if first in free:
                fitting = (one for one in waiting if one != first and rule(first, one) and {first, one} not in avoid)
                if (second := next(fitting, None)) is not None:
                    pairs.append((first, second))
                    for node in (first, second):
                        del free[node]
                        waiting.pop(node, None)

    def inside(first: str, second: str) -> bool:
        return switch(first) == switch(second)

    def across(first: str, second: str) -> bool:
        return not inside(first, second)

    def anywhere(first: str, second: str) -> bool:
        return True

    doubtful = [node for node in order if node not in cleared]
    good = [node for node in order if node in cleared]
    match(doubtful, good, inside, met)
    match(doubtful, good, inside, hung)
    if known.rounds % 2 == 0:
        # A switch with no cleared node must be tried from within, or its uplink could not be told from its nodes.
        match(doubtful, doubtful, inside, met if not cleared else hung)
    match(doubtful, good, anywhere, met)
    if len({switch(node) for node in nodes}) > 1:
        match(good, good, across, met)
    match(order, order, anywhere, met)
    match(doubtful + good, order, anywhere, hung)
    return pairs
