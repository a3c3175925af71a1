"""What a node ought to have."""

from pydantic import BaseModel

from .config import Config
from .inventory import Inventory, Node
from .results import Fabric


class Expectation(BaseModel):
    gpus: int
    fabric: Fabric
    fabric_devices: int


def expect(inventory: Inventory, config: Config) -> dict[str, Expectation]:
    """For each node: what the config says, else the most that any node of its kind has."""
    kinds: dict[tuple[str | None, str | None], list[Node]] = {}
    for node in inventory.nodes:
        kinds.setdefault((node.instance_type, node.gpu_model), []).append(node)
    expectations: dict[str, Expectation] = {}
    for peers in kinds.values():
        gpus = config.nodes.gpus
        if gpus is None:
            gpus = max(1, *(peer.gpus for peer in peers)) if inventory.device == "cuda" else 0
        devices = config.nodes.fabric_devices or max(1, *(peer.fabric_devices or 0 for peer in peers))
        fabric = config.fabric or next((peer.fabric for peer in peers if peer.fabric not in (None, "socket")), None)
        fabric = fabric or "socket"
        expectation = Expectation(gpus=gpus, fabric=fabric, fabric_devices=0 if fabric == "socket" else devices)
        expectations |= {peer.name: expectation for peer in peers}
    return expectations
