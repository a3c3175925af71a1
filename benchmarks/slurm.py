"""The Slurm calls of level `quick` at two sizes of cluster, and the ladder's time against `local`. Needs root.

    python benchmarks/slurm.py [--nodes 2000] [--no-ladder] [SUITE...]

The large cluster is a real slurmctld whose added nodes have no slurmd. The ladders run one after the other.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from lab.slurm import SlurmLab, logging_calls
from support import runs

MAX_RATIO = 1.25


def quick(nodes: int) -> int:
    with SlurmLab.start(LAB_NODES=2, LAB_ABSENT_NODES=nodes - 2) as lab, tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.monotonic()
        outcome = lab.run(folder, "--level", "quick", before=logging_calls(folder))
        seconds, calls = time.monotonic() - started, len((folder / "calls").read_text().splitlines())
        assert len(outcome.run["nodes"]) == nodes, outcome.output
    print(f"quick on {nodes} nodes: {calls} Slurm calls, {seconds:.1f} s")
    return calls


def ladder(suites: list[str]) -> float:
    seconds = {}
    with SlurmLab.start(LAB_NODES=2) as lab:
        for target, run in (("local", runs.run), ("slurm", lab.run)):
            with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as shared:
                config = {"target": target, "device": "cpu", "storage": {"path": shared}}
                outcome = run(Path(name), *suites, config=config)
                assert outcome.code == 0, outcome.output
                seconds[target] = outcome.run["seconds"]
            print(f"{target}: {seconds[target]:.0f} s, load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    ratio = float(seconds["slurm"] / seconds["local"])
    print(f"slurm takes {ratio:.2f} times as long (target {MAX_RATIO})")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*")
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--no-ladder", action="store_true")
    args = parser.parse_args()
    fixed = quick(2) == quick(args.nodes)
    return int(not (fixed and (args.no_ladder or ladder(args.suites) <= MAX_RATIO)))


if __name__ == "__main__":
    sys.exit(main())
