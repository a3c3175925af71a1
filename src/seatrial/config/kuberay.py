"""The keys of the KubeRay route."""

from pydantic import Field

from .base import Section, Text
from .kubernetes import ObjectName


class KubeRay(Section):
    use: bool = Field(True, description="Train on a RayCluster where KubeRay is installed, and not in the workers.")
    head_requests: dict[str, Text] = Field(
        {"cpu": "500m", "memory": "2Gi"}, description="What a Ray head reserves. It has no limits."
    )


class KubeRayKeys(Section):
    ray_cluster: ObjectName | None = Field(None, description="Check this existing RayCluster, and make no pod.")
    kuberay: KubeRay = KubeRay()
