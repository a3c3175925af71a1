"""What is recorded of AWS's answers."""

from pydantic import BaseModel, Field


class Instance(BaseModel):
    id: str
    type: str
    state: str = "running"
    zone: str
    vpc: str | None = None
    cluster: str | None = None
    node_group: str | None = None
    placement_group: str | None = None
    capacity_block: bool = False
    efa_interfaces: int = 0
    efa_groups: list[list[str]] = Field(default=[], description="Each distinct set of its EFAs' security groups.")


class Cluster(BaseModel):
    name: str
    status: str
    version: str = ""
    vpc: str | None = None
    issues: list[str] = []


class NodeGroup(BaseModel):
    name: str
    status: str
    desired: int
    joined: int = Field(default=0, description="Its nodes in Kubernetes, in the scope or not.")
    subnets: list[str] = []
    issues: list[str] = []
    has_gpus: bool = False


class SecurityGroup(BaseModel):
    """The groups from and to which it allows all traffic. Rules by address never cover EFA."""

    inbound: list[str]
    outbound: list[str]


class Topology(BaseModel):
    strategies: dict[str, str] = Field(description="By placement group.")
    paths: dict[str, list[str]] = Field(description="By instance id: its network nodes, the nearest last.")


class FileSystem(BaseModel):
    id: str
    lifecycle: str | None = Field(description="None if there is no such file system.")
    mount_name: str | None = None
    failure: str | None = None
    gib: int | None = None
