"""This node's RDMA ports, read from sysfs as ibstat reads them, so that an image needs no tool."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .runtime import emit


def main(args: dict[str, Any]) -> None:
    emit("verbs", ports=read_ports(), wanted=os.environ.get("NCCL_IB_HCA"))


def read_ports(root: Path = Path("/")) -> list[dict[str, Any]]:
    routes = (line.split() for line in _text(root / "proc/net/route").splitlines()[1:])
    outward = {row[0] for row in routes if row[1:2] == ["00000000"]}
    for interface in list(outward):  # a bond's, a bridge's or a VLAN's own ports
        outward |= _beneath(root / "sys/class/net", interface)
    ports = []
    for device in sorted((root / "sys/class/infiniband").glob("*")):
        files = [root / "dev/infiniband" / one.name for one in device.glob("device/infiniband_verbs/uverbs*")]
        shared = {
            "device": device.name,
            "driver": (device / "device/driver").resolve().name,
            "card": (device / "device").resolve().name.rpartition(".")[0] or device.name,
            "usable": any(map(can_open, files)),
            "default_route": any(one.name in outward for one in device.glob("device/net/*")),
        }
        for port in sorted(device.glob("ports/*")):
            said = {name: _text(port / name) for name in ("state", "phys_state", "rate", "link_layer")}
            counters = {path.name: _text(path) for path in sorted(port.glob("*counters/*"))}
            numbers = {name: int(value) for name, value in counters.items() if value.isdigit()}
            ports.append({**shared, **said, "port": int(port.name), "counters": numbers})
    return ports


def can_open(path: Path) -> bool:
    """A device's file can be there, and still be denied by the job's cgroup."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError:
        return False
    return True


def _beneath(interfaces: Path, name: str) -> set[str]:
    lower = {link.name[len("lower_") :] for link in (interfaces / name).glob("lower_*")}
    return lower.union(*(_beneath(interfaces, one) for one in lower))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
