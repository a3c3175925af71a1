"""What the search reads, and what it answers."""

from dataclasses import dataclass, field

Pair = tuple[str, str]


@dataclass(frozen=True)
class Reading:
    pair: Pair
    value: float | None  # None: the pair hung or crashed
    round: int = 1


@dataclass(frozen=True)
class Result:
    """A node is in at most one of `bad_nodes`, `unresolved` and `cleared`. If in none, its switch is bad."""

    bad_nodes: list[str]
    unresolved: list[str]
    """Not shown to be good, and not told apart from their partners."""
    cleared: list[str]
    rounds: int
    intermittent: list[str] = field(default_factory=list)
    """Cleared, but slow more often than chance explains."""
    bad_switches: list[str] = field(default_factory=list)
    """Slow to every other switch."""
    unresolved_switches: list[str] = field(default_factory=list)
    """Slower to each other than inside, with none to blame."""
    reference: float | None = None
    """What a healthy pair of this fleet reads."""
    threshold: float = 0.0
    """A reading under it is slow."""
    settled: bool = True
    """Whether another round has nothing to add."""
    readings: list[Reading] = field(default_factory=list, repr=False)
    lower_level: float | None = None
    """With no switches named: a slower rate that many good pairs read, which the threshold then allows for."""

    @property
    def healthy(self) -> bool:
        doubts = (self.bad_nodes, self.unresolved, self.intermittent, self.bad_switches, self.unresolved_switches)
        return bool(self.cleared) and not any(doubts) and self.lower_level is None
