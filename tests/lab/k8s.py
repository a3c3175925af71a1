"""The lab's Kubernetes, as tests use it."""

import json
import os
import secrets
from functools import cached_property
from pathlib import Path

import yaml
from lab.hosts import Lab, require
from support import runs

from seatrial.targets.k8s.api import Api
from seatrial.targets.k8s.rbac import rbac
from seatrial.targets.k8s.resources import CLAIMS, NAMESPACES, PODS, Resource

IMAGE = "localhost/work:lab"
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts")
VOLUMES = Resource("v1", "persistentvolumes")


class KubernetesLab(Lab):
    """Its nodes are node1, node2 and so on. The API is in reach only `inside()`."""

    script, head = "k8s-up.sh", "cp"

    @classmethod
    def start(cls, nodes=2):
        """A context manager. With no nodes, it is an API server alone."""
        require("kube-apiserver", *(["containerd", "runc", "busybox", "iptables", "jq"] if nodes else []))
        return cls().up(LAB_NODES=nodes)

    @property
    def kubeconfig(self):
        return str(self.state / "admin.conf")

    @cached_property
    def api(self):
        """With every permission."""
        return Api(kubeconfig=self.kubeconfig)

    def kubectl(self, *arguments):
        return self.on("cp", "kubectl", "--cache-dir", self.state / "cache", *arguments)

    def apply(self, *objects):
        path = self.state / f"apply-{secrets.token_hex(4)}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", path)

    def restart_api_server(self):
        self.on("cp", "kill", "-KILL", (self.state / "cp/apiserver.pid").read_text().strip())


class Space:
    """A namespace of its own, and runs of seatrial in it. Use it `inside()` the lab."""

    def __init__(self, lab, labels=None):
        self.lab, self.api, self.name = lab, lab.api, f"test-{secrets.token_hex(3)}"
        self.api.create(NAMESPACES.path(), {"metadata": {"name": self.name, "labels": labels}})
        self.api.create(SERVICE_ACCOUNTS.path(self.name), {"metadata": {"name": "default"}})
        self.config = {"target": "k8s", "namespace": self.name, "image": IMAGE, "device": "cpu", "fabric": "socket"}

    @cached_property
    def kubeconfig(self):
        """With the shipped RBAC alone."""
        for item in yaml.safe_load_all(rbac(self.name)):
            kind, metadata = item["kind"].lower(), item["metadata"]
            resource = Resource(item["apiVersion"], kind + ("es" if kind.endswith("s") else "s"))
            path = resource.path(metadata.get("namespace"), metadata["name"])
            self.api.call("PATCH", path, item, {"fieldManager": "lab", "force": "true"}, "application/apply-patch+yaml")
        return self.kubeconfig_of("seatrial")

    def kubeconfig_of(self, account):
        asked = {"spec": {"expirationSeconds": 7200}}
        token = self.api.call("POST", SERVICE_ACCOUNTS.path(self.name, account, "token"), asked)["status"]["token"]
        content = yaml.safe_load(Path(self.lab.kubeconfig).read_text())
        content["users"][0]["user"]["token"] = token
        path = self.lab.state / f"{self.name}-{account}.conf"
        path.write_text(yaml.safe_dump(content))
        return str(path)

    def start(self, folder, *arguments, config=None, env=None, **options):
        """Like `support.runs.start`. `config` adds to the lab's."""
        env = {"KUBECONFIG": self.kubeconfig, **(env or {})}
        return runs.start(folder, *arguments, config=self.config | (config or {}), env=env, **options)

    def run(self, folder, *arguments, timeout=1200, **options):
        return runs.finish(self.start(folder, *arguments, **options), folder, timeout)

    def pods(self, selector=None):
        return self.api.items(PODS.path(self.name), labelSelector=selector)

    def shared_storage(self):
        """Binds a claim to a folder that all nodes see. Returns the config's `storage`; the folder is `self.shared`."""
        self.shared = self.lab.state / f"shared-{self.name}"
        self.shared.mkdir()
        self.shared.chmod(0o1777)
        common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = {**common, "capacity": {"storage": "10Gi"}, "hostPath": {"path": os.fspath(self.shared)}}
        self.api.create(VOLUMES.path(), {"metadata": {"name": self.name}, "spec": volume})
        # A claim that comes first is looked at again only after 15 s.
        runs.wait_for(lambda: self.api.get(VOLUMES.path(name=self.name))["status"]["phase"] == "Available")
        claim = {**common, "volumeName": self.name, "resources": {"requests": {"storage": "10Gi"}}}
        self.api.create(CLAIMS.path(self.name), {"metadata": {"name": "shared"}, "spec": claim})
        runs.wait_for(lambda: self.api.get(CLAIMS.path(self.name, "shared"))["status"]["phase"] == "Bound")
        return {"path": "/shared", "claim": "shared"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Frees the nodes for the next test at once."""
        self.api.delete(NAMESPACES.path(name=self.name))
        self.api.delete(PODS.path(self.name), grace=0)
