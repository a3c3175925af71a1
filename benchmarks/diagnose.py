"""Times `seatrial diagnose` on generated logs of 2,048 ranks, against a bare Python loop over the same lines.

    python benchmarks/diagnose.py [--megabytes 1000] [SHAPE...]

Each figure is the CPU time of a fresh process. The exit status is 1 if a shape misses a target.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

RANKS, RANKS_PER_NODE = 2048, 8
MOST_RATIO, MOST_MEGABYTES, MOST_LINE_SECONDS = 20, 200, 10
BARE_LOOP = "import sys\nfor line in open(sys.argv[1]): pass"
LAST_LINE = "\nnode-0077:4100:4100 [0] init.cc:904 NCCL WARN Duplicate GPU detected : rank 617 and rank 616\n"


def record(rank: int, message: str) -> str:
    node, gpu = divmod(rank, RANKS_PER_NODE)
    return f"node-{node:04}:{4100 + gpu}:{4200 + gpu} [{gpu}] NCCL INFO {message}\n"


def start(rank: int, _: int = 0) -> str:
    size = f"nRanks {RANKS} nNodes {RANKS // RANKS_PER_NODE}"
    messages = [
        f"Bootstrap: Using eth0:10.0.{rank // RANKS_PER_NODE}.1<0>",
        "NCCL version 2.27.7+cuda12.9",
        "NET/OFI Initializing aws-ofi-nccl 1.16.2",
        "NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)",
        "Using network Libfabric",
        f"comm 0x55d1c4a00010 rank {rank} {size} localRanks 8 localRank {rank % RANKS_PER_NODE} MNNVL 0",
        f"ncclCommInitRank comm 0x55d1c4a00010 rank {rank} nranks {RANKS} cudaDev 0 busId 53000 - Init COMPLETE",
    ]
    return "".join(record(rank, message) for message in messages) + channel(rank, 0)


def channel(rank: int, turn: int) -> str:
    peer = (rank + RANKS_PER_NODE + turn) % RANKS
    return record(rank, f"Channel {turn % 32:02}/0 : {rank}[0] -> {peer}[0] [send] via NET/Libfabric/0/GDRDMA")


def collective(rank: int, turn: int) -> str:
    buffers = f"sendbuff 0x7f{turn:08x}00 recvbuff 0x7f{turn:08x}00"
    return record(rank, f"AllReduce: opCount {turn:x} {buffers} count 16777216 datatype 9 op 0 [nranks={RANKS}]")


def step(rank: int, turn: int) -> str:
    return f"[rank{rank}]: step {turn} | loss {4 - turn / 1e4:.4f} | grad norm 0.{turn % 997} | 41234 tokens/s\n"


def mixed(rank: int, turn: int) -> str:
    return (channel, collective, step, collective)[turn % 4](rank, turn)


def under_ray(rank: int, turn: int) -> str:
    prefix = f"\x1b[36m(RayTrainWorker pid={4100 + rank % 8}, ip=10.0.{rank // RANKS_PER_NODE}.1)\x1b[0m "
    return f"2026-03-09T14:02:17.{turn:09}Z {prefix}{mixed(rank, turn)}"


def shipped(rank: int, turn: int) -> str:
    return json.dumps({"time": f"2026-03-09T14:02:17.{turn:09}Z", "stream": "stdout", "log": mixed(rank, turn)}) + "\n"


def warning(rank: int, turn: int) -> str:
    text = record(rank, f"[Proxy Service {rank}] Failed to execute operation Connect from rank {turn}, retcode 3")
    return f"\n[2026-03-09 14:{turn // 60 % 60:02}:{turn % 60:02}] " + text.replace("NCCL INFO", "proxy.cc:1 NCCL WARN")


SHAPES: dict[str, Callable[[int, int], str]] = {
    "mixed": mixed,
    "steps": step,
    "channels": channel,
    "restarts": start,
    "ray": under_ray,
    "json": shipped,
    "warnings": warning,
}


def pieces(shape: str) -> Iterator[str]:
    yield "".join(map(start, range(RANKS)))
    for turn in count():
        if shape == "one-line":
            yield "".join(mixed(rank, turn) for rank in range(RANKS)).replace("\n", " ")
        else:
            yield "".join(SHAPES[shape](rank, turn) for rank in range(RANKS))


def write(path: Path, shape: str, megabytes: int) -> None:
    with path.open("w") as log:
        for piece in pieces(shape):
            log.write(piece)
            if log.tell() >= megabytes * 10**6:
                break
        log.write(LAST_LINE)


def measure(*arguments: str) -> tuple[float, float, bytes]:
    """The CPU seconds, peak megabytes and output of a Python process."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, "one-line"], help=", ".join([*SHAPES, "one-line"]))
    args = parser.parse_args()
    missed = False
    print(f"{'shape':<10}{'MB':>6}{'loop s':>8}{'diagnose s':>12}{'ratio':>7}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.log")
        for shape in args.shapes:
            megabytes = args.megabytes // 10 if shape == "one-line" else args.megabytes
            write(path, shape, megabytes)
            loop, _, _ = measure("-c", BARE_LOOP, str(path))
            seconds, peak, output = measure("-m", "seatrial", "diagnose", "--fabric=efa", "--json", str(path))
            root = json.loads(output)["findings"][0]
            if (root["cause"], root["nodes"]) != ("duplicate-gpu", ["node-0077"]):
                raise SystemExit(f"{shape}: the fault on the last line was not found: {root}")
            slow = seconds > (MOST_LINE_SECONDS if shape == "one-line" else MOST_RATIO * loop)
            mark = "  missed" if slow or peak > MOST_MEGABYTES else ""
            missed |= bool(mark)
            print(f"{shape:<10}{megabytes:>6}{loop:>8.2f}{seconds:>12.2f}{seconds / loop:>7.1f}{peak:>9.0f}{mark}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
