"""manifests/rbac.yaml for a chosen namespace, and which of its permissions some credentials lack."""

import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import yaml

from .api import Api
from .resources import ACCESS_REVIEWS, dig


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str  # as a role writes it, such as pods/exec
    namespace: str | None = None
    name: str | None = None


def rbac(namespace: str = "seatrial", group: str | None = None) -> str:
    """`group` gets the roles beside the service account: on EKS, an access entry puts people and CI in a group."""
    text, name = (files("seatrial.manifests") / "rbac.yaml").read_text("utf-8"), json.dumps(namespace)
    if namespace != "seatrial":
        text = text.replace("namespace: seatrial", f"namespace: {name}")
        text = text.replace(
            "kind: Namespace\nmetadata:\n  name: seatrial", f"kind: Namespace\nmetadata:\n  name: {name}"
        )
        # A binding of its own, or applying it would take the role from another namespace's account.
        binding = "kind: ClusterRoleBinding\nmetadata: {name: "
        text = text.replace(f"{binding}seatrial-read", binding + json.dumps(f"seatrial-read-{namespace}"))
    if group:
        subject = f"{{apiGroup: rbac.authorization.k8s.io, kind: Group, name: {json.dumps(group)}}}"
        text = text.replace("subjects: [", f"subjects: [{subject}, ")
    return text


def granted(namespace: str, *, read_only: bool) -> Iterator[Permission]:
    for role in yaml.safe_load_all(rbac(namespace)):
        if not read_only or role["metadata"]["name"] == "seatrial-read":
            for rule in role.get("rules", []):
                scope = [role["metadata"].get("namespace")], rule.get("resourceNames", [None])
                yield from map(Permission._make, product(rule["verbs"], rule["apiGroups"], rule["resources"], *scope))


def needed_by_exec(namespace: str) -> list[Permission]:
    """A WebSocket is opened with GET, and newer servers ask for `create` as well."""
    return [Permission(verb, "", "pods/exec", namespace) for verb in ("create", "get")]


def needed_by_workers(namespace: str) -> list[Permission]:
    return [
        *(Permission(verb, "", "pods", namespace) for verb in ("create", "get", "list", "delete")),
        *needed_by_exec(namespace),
        *(Permission(verb, "batch", "jobs", namespace) for verb in ("create", "get", "patch", "delete")),
    ]


def denied(api: Api, wanted: Iterable[Permission]) -> list[str]:
    """In words, those that the API server would refuse."""
    missing = []
    for one in wanted:
        resource, _, part = one.resource.partition("/")
        asked = one._asdict() | {"resource": resource, "subresource": part}
        review = api.call("POST", ACCESS_REVIEWS.path(), {"spec": {"resourceAttributes": asked}})
        if not dig(review, "status", "allowed"):
            missing.append(f"{one.verb} {one.resource}{'' if one.namespace else ' cluster-wide'}")
    return missing
