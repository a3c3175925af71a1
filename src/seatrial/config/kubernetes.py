"""The keys of the k8s and eks targets."""

from pydantic import Field

from .base import Section


class KubernetesKeys(Section):
    context: str | None = Field(None, description="The kubeconfig's context.")
    namespace: str | None = Field(None, description="Where the workers run.")
