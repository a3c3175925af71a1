"""What a target's control plane says about its nodes."""

from functools import cached_property
from typing import Literal

from pydantic import BaseModel, Field

from .results import Fabric, Finding

Device = Literal["cuda", "cpu"]


class Node(BaseModel):
    name: str
    gpus: int = Field(default=0, description="GPUs that the scheduler offers.")
    gpu_model: str | None = None
    gpu_vendor: Literal["nvidia", "amd"] | None = None
    fabric: Fabric | None = Field(default=None, description="The fabric that its type or devices imply, if known.")
    fabric_devices: int | None = Field(default=None, description="None where the scheduler does not count them.")
    instance_type: str | None = None
    build: str | None = Field(default=None, description="What else tells kinds of node apart, without a type.")
    instance_id: str | None = None
    zone: str | None = None
    switch: str | None = None
    busy: str | None = Field(default=None, description="Who else uses one of its GPUs.")
    problems: list[Finding] = Field(default=[], description="What the control plane holds against it.")
    versions: dict[str, str] = Field(default={}, description="Kernel, kubelet, image and the like.")


class Inventory(BaseModel):
    cluster: str
    aliases: list[str] = Field(default=[], description="Other names that the config's `cluster` may use.")
    device: Device = "cuda"
    nodes: list[Node] = Field(description="Those named by --nodes, else the selector's matches, else every GPU node.")
    shared_storage: bool = Field(default=False, description="Whether every node is meant to see one work folder.")
    one_machine: bool = Field(default=False, description="The nodes share cores, so rates between them mean little.")
    offline: bool = Field(default=False, description="Jobs have no way out, unless their Profile is `online`.")
    notes: list[str] = Field(default=[], description="Limits of what a run here proves, for every report.")

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def node(self, name: str) -> Node:
        return self.by_name[name]
