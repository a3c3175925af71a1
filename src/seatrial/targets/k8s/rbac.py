"""manifests/rbac.yaml, for a chosen namespace."""

import json
from importlib.resources import files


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
