"""What a set of readings proves. It is a pure function, so readings from anywhere can be judged.

A pair is as fast as its slower end, and noise only slows it. So one good reading clears both ends, while a slow one
counts against an end only if the other is cleared. The same rule judges nodes, and then switches.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .model import Reading, Result

# Until a fleet shows its own rate of stray slow readings, this one is assumed, with the weight of so many readings.
ASSUMED_BLIPS, ASSUMED_READINGS = 0.01, 30
# The chance, for the whole fleet, that stray readings alone would explain a verdict.
BLAME_RISK, INTERMITTENT_RISK = 0.01, 0.001
ENOUGH_STRIKES = 3
# Of the readings between cleared nodes, so many at one slower rate are no strays.
LEVEL_SHARE = 0.15


@dataclass
class _Tally:
    """The record of a node, or of a switch."""

    best: float = 0.0
    good: int = 0
    strikes: int = 0  # slow readings that the other end does not explain


def classify(
    nodes: Sequence[str],
    readings: Sequence[Reading],
    floor: float | None = None,
    switches: Mapping[str, str | None] | None = None,
    *,
    tolerance: float = 0.1,
) -> Result:
    switch = {node: name for node in nodes if (name := (switches or {}).get(node)) is not None}
    sizes = Counter(switch.values())
    best = _best(readings)
    reference = _reference(best, tolerance)
    threshold = max(floor or 0.0, (1 - tolerance) * (reference or 0.0))
    cleared = {node for node in nodes if 0 < best.get(node, 0.0) >= threshold}
    unlabelled = [one for one in readings if len(sizes) < 2 and cleared.issuperset(one.pair)]
    if lower_level := _lower_level(unlabelled, threshold, floor, tolerance):
        threshold = max(floor or 0.0, (1 - tolerance) * lower_level)
        cleared = {node for node in nodes if 0 < best.get(node, 0.0) >= threshold}

    def crosses(reading: Reading) -> bool:
        first, second = map(switch.get, reading.pair)
        return None not in (first, second) and first != second

    # A node that is alone on its switch always crosses, so it is held to what crossing pairs read.
    crossing = _reference(_best([one for one in readings if crosses(one)]), tolerance)
    least = min(threshold, max(floor or 0.0, (1 - tolerance) * (crossing or 0.0)))
    cleared |= {node for node, name in switch.items() if sizes[name] == 1 and 0 < best.get(node, 0.0) >= least}

    # Where none of several nodes of a switch works, the switch is the likelier fault.
    lit = {switch[node] for node in cleared if node in switch}
    dark = {name for name, size in sizes.items() if size > 2 and name not in lit}
    across = [
        Reading((switch[one.pair[0]], switch[one.pair[1]]), one.value, one.round)
        for one in readings
        if crosses(one) and all(node in cleared or switch[node] in dark for node in one.pair)
    ]
    uplink_best = _best(across)
    fast_uplinks = {name for name, value in uplink_best.items() if value and value >= threshold}

    def counts_against(node: str, other: str, reading: Reading) -> bool:
        if not crosses(reading):
            return other in cleared
        own = switch[node]
        return other in cleared and switch[other] in fast_uplinks and (own in fast_uplinks or own not in lit | dark)

    tallies = _tally(nodes, readings, threshold, counts_against)
    # Each reading between two cleared nodes is in two tallies.
    stray = sum(tallies[node].strikes for node in cleared) / 2
    among_good = stray + sum(tallies[node].good for node in cleared) / 2
    blips = _blip_rate(stray, among_good)
    bad = [node for node in _guilty(tallies, blips, reference, tolerance) if node not in cleared]
    if len(bad) * 2 > len(nodes):
        # A few pairs may be faster by design, as over NVLink. Only a floor can condemn the many.
        bad = [node for node in bad if tallies[node].best < (floor or math.ulp(0))]
    bad_switches, unresolved_switches = _judge_uplinks(across, threshold, floor, tolerance, blips)
    accounted = cleared.union(bad, (node for node, name in switch.items() if name in bad_switches))
    unresolved = [node for node in nodes if node not in accounted]
    untried = len(sizes) > 1 and not lit <= fast_uplinks
    unsure = any(tally.strikes if tally.good else tally.strikes < ENOUGH_STRIKES for tally in tallies.values())
    return Result(
        bad_nodes=bad,
        unresolved=unresolved,
        cleared=[node for node in nodes if node in cleared],
        rounds=max((one.round for one in readings), default=0),
        intermittent=[
            node
            for node, one in tallies.items()
            if one.good and _beyond_chance(one, _blip_rate(stray - one.strikes, among_good), len(nodes))
        ],
        bad_switches=bad_switches,
        unresolved_switches=unresolved_switches,
        reference=reference,
        lower_level=lower_level,
        threshold=threshold,
        settled=not (unresolved or untried or unsure),
        readings=list(readings),
    )


def _best(readings: Sequence[Reading]) -> dict[str, float]:
    best: dict[str, float] = {}
    for reading in readings:
        for end in reading.pair:
            best[end] = max(best.get(end, 0.0), reading.value or 0.0)
    return best


def _reference(best: Mapping[str, float], tolerance: float) -> float | None:
    """The middle of the group around the upper quartile, which holds while a quarter of the fleet is healthy."""
    if not (values := sorted(filter(None, best.values()))):
        return None
    upper = values[len(values) * 3 // 4]
    return statistics.median(value for value in values if value >= (1 - tolerance) * upper)


def _lower_level(readings: Sequence[Reading], threshold: float, floor: float | None, tolerance: float) -> float | None:
    """A slower rate that good nodes often read together, as they do across switches that nobody named."""
    slow = [(one.pair, one.value) for one in readings if one.value and (floor or 0.0) <= one.value < threshold]
    if not slow:
        return None
    level = statistics.median_high(value for _, value in slow)
    pairs = {frozenset(pair) for pair, value in slow if abs(value - level) <= tolerance * level}
    most_of_one_node = max(Counter(node for pair in pairs for node in pair).values())
    often = len(pairs) >= max(ENOUGH_STRIKES, LEVEL_SHARE * len(readings))
    return level if often and len(pairs) - most_of_one_node >= 2 else None


def _tally(
    ends: Sequence[str], readings: Sequence[Reading], threshold: float, counts: Callable[[str, str, Reading], bool]
) -> dict[str, _Tally]:
    tallies = {end: _Tally() for end in ends}
    for reading in readings:
        for end, other in (reading.pair, reading.pair[::-1]):
            tally = tallies[end]
            tally.best = max(tally.best, reading.value or 0.0)
            if reading.value and reading.value >= threshold:
                tally.good += 1
            elif counts(end, other, reading):
                tally.strikes += 1
    return tallies


def _blip_rate(slow: float, every: float) -> float:
    """How often two good nodes read slow. A noisy fabric needs more evidence against a node."""
    return (max(0, slow) + ASSUMED_BLIPS * ASSUMED_READINGS) / (every + ASSUMED_READINGS)


def _guilty(tallies: Mapping[str, _Tally], blips: float, reference: float | None, tolerance: float) -> list[str]:
    """In a fleet that hovers at its floor, falling under it does not set a node apart."""
    apart = (1 - tolerance / 2) * (reference or 0.0)
    return [
        end
        for end, one in tallies.items()
        if not one.good and one.strikes >= 2 and one.best < apart and len(tallies) * blips**one.strikes <= BLAME_RISK
    ]


def _beyond_chance(tally: _Tally, blips: float, fleet: int) -> bool:
    chance = math.comb(tally.good + tally.strikes, tally.strikes) * blips**tally.strikes
    return tally.strikes >= 2 and fleet * chance <= INTERMITTENT_RISK


def _judge_uplinks(
    across: Sequence[Reading], inside: float, floor: float | None, tolerance: float, blips: float
) -> tuple[list[str], list[str]]:
    """Uplinks are compared with each other, since a fabric may be built with less bandwidth between switches."""
    best = _best(across)
    reference = _reference(best, tolerance)
    threshold = min(inside, max(floor or 0.0, (1 - tolerance) * (reference or 0.0)))
    tallies = _tally(sorted(best), across, threshold, lambda _, other, __: 0 < best[other] >= threshold)
    bad = _guilty(tallies, blips, reference, tolerance)
    tried = Counter(end for reading in across for end in reading.pair)
    return bad, [name for name in tallies if name not in bad and best[name] < inside and tried[name] > 1]
