"""The k8s and eks targets: one pod on each node, all owned by one lease."""

from .target import EksTarget, KubernetesTarget

__all__ = ["EksTarget", "KubernetesTarget"]
