"""Sample logs, and builders of logs in NCCL's format."""

import json
from pathlib import Path

from seatrial.diagnosis import Source, diagnose

DATA = Path(__file__).parents[1] / "diagnosis" / "data"
CASES = {
    folder.name: json.loads((folder / "expected.json").read_text()) | {"log": (folder / "input.log").read_text()}
    for folder in sorted((DATA / "cases").iterdir())
}
HOSTS = ("gpu-a", "gpu-b", "gpu-c", "gpu-d")
NETWORKS = {
    "efa": ("Libfabric", "NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)"),
    "ib": ("IB", "NET/IB : Using [0]mlx5_0:1/RoCE [RO]; OOB eth0:{address}<0>"),
    "socket": ("Socket", "NET/Socket : Using [0]eth0:{address}<0>"),
}


def info(rank, *messages):
    return "".join(f"{HOSTS[rank]}:{100 + rank}:200 [0] NCCL INFO {message}\n" for message in messages)


def warn(rank, message, place="misc/socket.cc:49"):
    return f"\n[2026-03-09 14:02:17] {HOSTS[rank]}:{100 + rank}:200 [0] {place} NCCL WARN {message}\n"


def node(rank, network="efa", *, nodes=2, search=""):
    """A healthy one-rank node. `search` is what it prints while it looks for its network."""
    name, found = NETWORKS[network]
    address, direct = f"10.0.0.{rank + 1}", "" if network == "socket" else "/GDRDMA"
    return (
        info(rank, f"Bootstrap: Using eth0:{address}<0>", "NCCL version 2.27.7+cuda12.9")
        + search
        + info(
            rank,
            found.format(address=address),
            f"Using network {name}",
            f"comm 0x1 rank {rank} nRanks {nodes} nNodes {nodes} localRanks 1 localRank 0 MNNVL 0",
            f"Channel 00/0 : {rank}[0] -> {(rank + 1) % nodes}[0] [send] via NET/{name}/0{direct}",
        )
    )


def job(network="efa", nodes=2):
    return "".join(node(rank, network, nodes=nodes) for rank in range(nodes))


def raises(exception, prefix=""):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 9, in <module>', "    step()", exception]
    return "".join(f"{prefix}{line}\n" for line in lines)


def run(log, fabric=None, **options):
    data = log if isinstance(log, bytes) else log.encode()
    return diagnose([Source.from_bytes("job.log", data)], fabric, **options)


def run_nodes(logs, fabric=None):
    """As a live check does, with one log for each node."""
    sources = [Source.from_text(f"{name}.log", text, name) for name, text in logs.items()]
    return diagnose(sources, fabric, require_evidence=False)


def root(result):
    return result.findings[0].cause, result.findings[0].nodes


def outcome(result):
    return result.verdict, result.transport, [(found.cause, found.nodes, found.confidence) for found in result.findings]
