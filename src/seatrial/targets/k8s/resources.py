"""The kinds of object that seatrial reads or makes, and where the API keeps them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from kubernetes.utils import parse_quantity

Object = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None, part: str | None = None) -> str:
        """Without a namespace, that of a cluster-wide object, or of the list across all namespaces."""
        steps = [*(["namespaces", namespace] if namespace else []), self.plural, name, part]
        root = f"/{'apis' if self.group else 'api'}/{self.api_version}/"
        return root + "/".join(quote(step, safe="") for step in steps if step)


NODES = Resource("v1", "nodes")
NAMESPACES = Resource("v1", "namespaces")
PODS = Resource("v1", "pods")
EVENTS = Resource("v1", "events")
CLAIMS = Resource("v1", "persistentvolumeclaims")
QUOTAS = Resource("v1", "resourcequotas")
JOBS = Resource("batch/v1", "jobs")
DAEMON_SETS = Resource("apps/v1", "daemonsets")
DEPLOYMENTS = Resource("apps/v1", "deployments")
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "priorityclasses")
ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")
RAY_KINDS = (Resource("ray.io/v1", "rayjobs"), Resource("ray.io/v1", "rayclusters"))
DRA_GROUP = "resource.k8s.io"
RUN_LABEL = "seatrial/run-id"
ROLE_LABEL = "seatrial/role"


def dig(value: Any, *keys: str, default: Any = None) -> Any:
    """A nested field. The API leaves out empty ones, or sends null."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


def condition(item: Object, kind: str) -> Object:
    return next((one for one in dig(item, "status", "conditions", default=[]) if one.get("type") == kind), {})


def quantity(text: str | int) -> Decimal:
    """Raises ValueError for what is no Kubernetes quantity."""
    return Decimal(parse_quantity(text))


def requests_of(spec: Object) -> dict[str, Decimal]:
    """What the scheduler sets aside for a pod: its containers and sidecars together, or its largest init container."""

    def asked(container: Object) -> dict[str, Decimal]:
        named = dig(container, "resources", "limits", default={}) | dig(container, "resources", "requests", default={})
        return {name: quantity(amount) for name, amount in named.items()}

    starters = spec.get("initContainers") or []
    total = {"pods": Decimal(1)}
    for container in spec["containers"] + [one for one in starters if one.get("restartPolicy") == "Always"]:
        total |= {name: total.get(name, 0) + amount for name, amount in asked(container).items()}
    for container in [*starters, spec]:
        total |= {name: max(total.get(name, amount), amount) for name, amount in asked(container).items()}
    return total
